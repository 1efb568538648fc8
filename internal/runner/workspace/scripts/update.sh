# Takes a token's clone from the base $1 to $2. With a branch in $3, it also undoes what jobs changed.
# An index of its own has it write only the files in which the two bases differ.
(
	export GIT_INDEX_FILE="$x/index"
	git read-tree "$1"
	git read-tree --reset -u "$1" "$2"
)
[ -z "$3" ] || git checkout --quiet --force -B "$3" "$2"
