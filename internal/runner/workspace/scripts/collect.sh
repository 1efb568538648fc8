# Stages everything, and packs the commits that lead to it. What was uncommitted becomes
# a commit that HEAD is not yet at. Reads message and known; see the type found for the rest.
export LC_ALL=C
git ls-files --stage -z | lines | grep -v '^1[02]0[0-9]* [0-9a-f]* 0' >"$x/special" || true
if grep -q '^[0-9]* [0-9a-f]* [123]' "$x/special"; then
	refuse "a merge or rebase has conflicts; resolve them and git add the files, or abort it"
fi
if rebasing; then refuse "a rebase is under way; finish it with git rebase --continue, or abort it"; fi

# Git takes the files of a repository within the clone once the index has any path in it.
enter() {
	printf '%s\n' "$1" >>"$x/nested"
	git update-index --add --replace --cacheinfo "100644,$(git hash-object -w --stdin </dev/null),$1/.earshot-seed"
}
: >"$x/listed"
echo / >"$x/unmoved"
if [ -f .gitmodules ]; then git config -z -f .gitmodules --get-regexp '\.path$' | lines | awk 'NR % 2 == 0' >"$x/listed"; fi
cut -f2- "$x/special" | while IFS= read -r path; do
	copied=$(git --git-dir="$path/.git" rev-parse --quiet --verify refs/earshot/base 2>/dev/null) || true
	if [ ! -e "$path/.git" ]; then
		if [ -n "$(ls -A "./$path" 2>/dev/null)" ] && [ -d "$path" ]; then printf '%s\n' "$path" >>"$x/inner"; fi
		if grep -qxF -e "$path" "$x/listed"; then printf '%s\n' "$path" >>"$x/fetched"; fi
	elif [ -z "$copied" ] && ! grep -qxF -e "$path" "$x/listed"; then
		enter "$path"
	elif git -C "$path" log -g --all --format=%gs | grep -qE '^(commit|cherry-pick|revert|rebase|am)|Merge made'; then
		printf '%s\n' "$path" >>"$x/inner"
	else
		printf '%s\n' "$path" >>"$x/fetched"
		if [ -n "$(git -C "$path" status --porcelain)" ]; then printf '%s\n' "$path" >>"$x/inner"; fi
		# A rebase moves the pointer and not the files, which must not move it back.
		if [ "$copied" = "$(git -C "$path" rev-parse HEAD)" ]; then printf '%s\n' "$path" >>"$x/unmoved"; fi
	fi
done
for _ in 1 2 3 4 5 6 7 8; do
	git --no-optional-locks status --porcelain -z --untracked-files=all --ignored=matching --no-renames --ignore-submodules=dirty >"$x/status"
	lines <"$x/status" | grep '^?? .*/$' >"$x/repositories" || break
	cut -c4- "$x/repositories" | while IFS= read -r path; do enter "${path%/}"; done
done
# This is git add --all, without a second walk of the tree.
tr '\0\n' '\n\0' <"$x/status" | grep -a '^.[^ !]' | cut -c4- | grep -avxF -f "$x/unmoved" | tr '\0\n' '\n\0' |
	git update-index --add --remove --replace -z --stdin
if merging; then git commit --quiet --allow-empty --no-edit --cleanup=strip; fi
head=$(git rev-parse --verify HEAD)
tip=$head
tree=$(git write-tree)
if [ "$tree" != "$(git rev-parse "HEAD^{tree}")" ]; then tip=$(git commit-tree -p "$head" -F "$x/message" "$tree"); fi
echo "$head" >"$x/head"
echo "$tip" >"$x/tip"
echo "$tip" | cat - "$x/known" | git pack-objects --quiet --revs --stdout >"$x/pack"

git rev-parse --quiet --verify refs/stash >"$x/stash" || true
git rev-list --max-count=1 --branches "^$head" --stdin <"$x/known" >"$x/elsewhere"
hooks=$(command git rev-parse --git-path hooks)
for name in pre-commit prepare-commit-msg commit-msg; do
	if [ -x "$hooks/$name" ]; then echo "$name" >>"$x/hooks"; fi
done
