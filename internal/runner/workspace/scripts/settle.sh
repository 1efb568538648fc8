# Moves HEAD from $1 to $2, which has the files that are staged.
git update-ref -m "earshot: deliver" HEAD "$2" "$1"
