# Runs the hook $1 as git commit would, and writes its status and output. With a commit
# in $2, HEAD is there meanwhile, so that all the work is staged. The other hooks get message.
hook=$(command git rev-parse --path-format=absolute --git-path hooks)/$1
if [ -n "$2" ]; then
	echo "hook $2 $(git rev-parse HEAD)" >$begun
	trap undo EXIT
	git update-ref HEAD "$2"
fi
case $1 in
pre-commit) set -- ;;
prepare-commit-msg) set -- "$x/message" message ;;
*) set -- "$x/message" ;;
esac
status=0
GIT_INDEX_FILE="$PWD/.git/index" GIT_EDITOR=: "$hook" "$@" >"$x/output" 2>&1 </dev/null || status=$?
echo "$status" >"$x/status"
