# Reads gone and moved, which are for git update-ref, and branches, with a name, a new
# commit and an old one on each line. Writes to stayed those that the Worker has made its own.
git update-ref --no-deref --stdin <"$x/gone"
git update-ref --no-deref --stdin <"$x/moved"
while read -r name new old; do
	now=$(git rev-parse --quiet --verify "refs/heads/$name") || true
	if [ "$now" = "$new" ]; then continue; fi
	if [ -n "$now" ] && [ "$now" != "$old" ] || ! git branch --quiet --force --no-track -- "$name" "$new" 2>/dev/null; then
		printf '%s\n' "$name" >>"$x/stayed"
	fi
done <"$x/branches"
