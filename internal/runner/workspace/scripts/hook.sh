# Runs the hook $1 as git commit would, and writes its status and output. With a
# commit in $2, all that differs from it looks staged. The other hooks get message.
hook=$(command git rev-parse --path-format=absolute --git-path hooks)/$1
export GIT_INDEX_FILE="$PWD/.git/index" GIT_EDITOR=:
if [ -n "$2" ]; then
	mkdir "$x/git"
	echo "$PWD/.git" >"$x/git/commondir"
	echo "$2" >"$x/git/HEAD"
	export GIT_DIR="$x/git" GIT_WORK_TREE="$PWD"
fi
case $1 in
pre-commit) set -- ;;
prepare-commit-msg) set -- "$x/message" message ;;
*) set -- "$x/message" ;;
esac
status=0
"$hook" "$@" >"$x/output" 2>&1 </dev/null || status=$?
echo "$status" >"$x/status"
tail -n 60 "$x/output" >"$x/tail"
