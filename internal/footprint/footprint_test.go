package footprint

import "testing"

func TestATrimFollowsEachBurstOnceItIsOver(t *testing.T) {
	const mebibyte = 1 << 20
	var g gauge
	var allocated uint64
	for i, period := range []struct {
		allocates uint64
		trim      bool
	}{{9 * mebibyte, false}, {1000, true}, {1000, false}, {50 * mebibyte, false}, {3 * mebibyte, false}, {1000, true}, {1000, false}} {
		if allocated += period.allocates; g.due(allocated) != period.trim {
			t.Errorf("period %d: want a trim: %t", i, period.trim)
		}
	}
}
