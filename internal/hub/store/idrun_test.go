package store

import (
	"testing"

	"earshot/internal/record"
)

func TestARunOfIDsSharesOneStem(t *testing.T) {
	const runs = 20
	var run idRun
	ids, stems := map[string]bool{}, map[string]bool{}
	for range runs * runLength {
		id := run.next()
		if found := record.IDsIn(id); len(found) != 1 || found[0] != id || ids[id] {
			t.Fatalf("%s is malformed, or was given out before", id)
		}
		ids[id], stems[id[:stemLength]] = true, true
	}
	// Two runs may draw the same stem.
	if len(stems) > runs || len(stems) < runs/2 {
		t.Errorf("%d runs had %d stems", runs, len(stems))
	}
}
