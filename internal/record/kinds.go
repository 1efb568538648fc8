package record

import "strings"

// JoinKinds is the stored form of a list of kinds.
func JoinKinds(kinds []Kind) string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	return strings.Join(names, " ")
}

// SplitKinds reads what [JoinKinds] wrote.
func SplitKinds(stored string) []Kind {
	kinds := []Kind{}
	for name := range strings.FieldsSeq(stored) {
		kinds = append(kinds, Kind(name))
	}
	return kinds
}
