# This comes before each script. They run at the top of a clone, under bash or sh, and
# need no program but git.
set -e
x=$1
shift
git() {
	command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.quotePath=false -c commit.gpgSign=false \
		-c gc.auto=0 -c maintenance.auto=false "$@"
}
refuse() {
	printf 'error: %s\n' "$1"
	exit 1
}
rebasing() { [ -d .git/rebase-merge ] || [ -d .git/rebase-apply ]; }
merging() { [ -e .git/MERGE_HEAD ] || [ -e .git/CHERRY_PICK_HEAD ] || [ -e .git/REVERT_HEAD ]; }

# A script notes in this file what it has begun, which is not the Worker's to finish if it is killed.
begun=.git/earshot-begun
undo() {
	[ -s $begun ] || return 0
	read -r what lent real <$begun
	if [ "$what" = rebase ] && rebasing; then git rebase --abort || git rebase --quit; fi
	if [ "$what" = hook ]; then git update-ref HEAD "$real" "$lent" 2>/dev/null || true; fi
	: >$begun
}
undo
