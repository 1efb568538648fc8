# Stages everything, and packs the commits that lead to it. What was uncommitted becomes a commit that HEAD
# is not yet at. $1 is the Worker's branch. Reads message, given, known and sighted. Writes to unmet the history of
# the sighted commits that HEAD has never had; the type found has all else.
[ -z "$(git ls-files --unmerged)" ] || refuse "a merge or rebase has conflicts; resolve them and git add the files, or abort it"
if rebasing; then refuse "a rebase is under way; finish it with git rebase --continue, or abort it"; fi
note() { printf '%s\n' "$2" >>"$x/$1"; }

# Git takes the files of a repository within the clone once the index has any path in it.
enter() {
	note nested "$1"
	git update-index --add --replace --cacheinfo "100644,$(git hash-object -w --stdin </dev/null),$1/.earshot-seed"
	again=yes
}

# look decides what becomes of a path that git has staged as a pointer to a commit.
look() {
	copied=$(git --git-dir="$1/.git" rev-parse --quiet --verify refs/earshot/base 2>/dev/null) || true
	listed=$(git config -f .gitmodules --fixed-value --get-regexp '\.path$' "$1" 2>/dev/null) || true
	if [ ! -e "$1/.git" ]; then
		for entry in "$1"/* "$1"/.[!.]*; do if [ -e "$entry" ]; then note inner "$1"; fi; done
		if [ -n "$listed" ]; then note fetched "$1"; fi
	elif [ -z "$copied$listed" ]; then
		enter "$1"
	elif [ -n "$(git -C "$1" log -g --all -1 -E --grep-reflog='^(commit|cherry-pick|revert|rebase|am)|Merge made')" ]; then
		note inner "$1"
	else
		note fetched "$1"
		if [ -n "$(git -C "$1" status --porcelain)" ]; then note inner "$1"; fi
		# A rebase moves the pointer and not the files, which must not move it back.
		if [ "$copied" = "$(git -C "$1" rev-parse HEAD)" ]; then git --literal-pathspecs reset --quiet "${staged:-HEAD}" -- "$1"; fi
	fi
}

staged=
if [ -e .gitmodules ]; then staged=$(git write-tree); fi
again=yes
while [ -n "$again" ]; do
	again=
	if ! failure=$(git add --all 2>&1); then
		# It fails at a repository that has no commit.
		git ls-files --others --exclude-standard >"$x/list"
		while IFS= read -r path; do case $path in */) enter "${path%/}" ;; esac done <"$x/list"
		[ -n "$again" ] || refuse "$failure"
		continue
	fi
	tree=$(git write-tree)
	git ls-tree -r -d --format='%(objecttype) %(path)' "$tree" >"$x/list"
	while IFS= read -r line; do
		case $line in commit\ *)
			look "${line#commit }" </dev/null
			tree=
			;;
		esac
	done <"$x/list"
done
[ -n "$tree" ] || tree=$(git write-tree)

if merging; then git commit --quiet --allow-empty --no-edit --cleanup=strip; fi
head=$(git rev-parse --verify HEAD)
tip=$head
if [ "$tree" != "$(git rev-parse "HEAD^{tree}")" ]; then tip=$(git commit-tree -p "$head" -F "$x/message" "$tree"); fi
note head "$head"
note tip "$tip"
note known "$tip"
git pack-objects --quiet --revs --stdout <"$x/known" >"$x/pack"

[ "$(git symbolic-ref --quiet HEAD)" = "refs/heads/$1" ] || note aside yes
if [ -n "$(git rev-list --max-count=1 --branches "^$head" --stdin <"$x/given")" ]; then
	git for-each-ref --format='%(refname)' refs/heads | while IFS= read -r ref; do
		lacking=$(git rev-list --max-count=1 --cherry-pick --right-only --no-merges "$head...$ref" --stdin <"$x/given")
		[ -z "$lacking" ] || note elsewhere "${ref#refs/heads/}"
	done
fi
if [ -s "$x/sighted" ]; then
	git rev-list --walk-reflogs --no-commit-header --format=^%H HEAD >>"$x/sighted"
	git rev-list "^$head" --stdin <"$x/sighted" >"$x/unmet"
fi
git ls-files --others --ignored --exclude-standard --directory --no-empty-directory -z >"$x/ignored"
git rev-parse --quiet --verify refs/stash >"$x/stash" || true
hooks=$(command git rev-parse --git-path hooks)
for name in pre-commit prepare-commit-msg commit-msg; do
	if [ -x "$hooks/$name" ]; then note hooks "$name"; fi
done
