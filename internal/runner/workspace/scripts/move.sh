# Moves what the Worker has done since $1 on top of $2, unless it has $3 already.
# Writes to outcome "had" or "moved", and nothing if it would take the Worker's judgement.
if [ -n "$3" ] && git merge-base --is-ancestor "$3" HEAD; then
	echo had >"$x/outcome"
	exit
fi
if rebasing || merging || ! git merge-base --is-ancestor "$1" HEAD; then exit 0; fi
# Commits that $2 has already would bring back whatever has undone them since.
[ "$(git rev-list --count "$1..HEAD")" = "$(git rev-list --count "$1..HEAD" "^$2")" ] || exit 0
echo rebase >$begun
if git rebase --quiet --autostash --rebase-merges --onto "$2" "$1" >/dev/null 2>&1; then
	echo moved >"$x/outcome"
	git ls-files --unmerged >"$x/conflict"
fi
undo
