# This comes before each script. They run at the top of a clone, under bash or sh.
set -e
x=$1
shift
git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c commit.gpgSign=false \
		-c gc.auto=0 -c maintenance.auto=false "$@"
}
refuse() {
	echo "error: $1"
	exit 1
}
lines() { tr '\0' '\n'; }
rebasing() { [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; }
merging() { [ -e .git/MERGE_HEAD ] || [ -e .git/CHERRY_PICK_HEAD ] || [ -e .git/REVERT_HEAD ]; }

# A move of ours that was killed is not the Worker's to finish.
if [ -e .git/earshot-moving ]; then
	if rebasing; then git rebase --abort || git rebase --quit; fi
	rm .git/earshot-moving
fi
