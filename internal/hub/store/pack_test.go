package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestTheDictionaryIsAsReleased(t *testing.T) {
	if sum := fmt.Sprintf("%x", sha256.Sum256(dictionary)); !strings.HasPrefix(sum, "adfbbd26d286ad69") {
		t.Errorf("the dictionary's hash is %s; stored rows need the old one, so add a new Packing", sum)
	}
}

func TestDamagedOrUnknownDataIsRefused(t *testing.T) {
	p := Pack([]byte(strings.Repeat("a line of a log\n", 100)))
	p.Data[len(p.Data)-1]++
	if _, err := p.Unpack(); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("damaged data gives %v", err)
	}
	if _, err := (Packed{Packing: Zstd + 1}).Unpack(); !errors.Is(err, ErrNewer) {
		t.Errorf("an unknown form gives %v", err)
	}
}
