package redact

import "encoding/binary"

// A bloomFilter is a set of short byte strings, packed in integers, that may answer
// yes for one that it was not given. It lets a scanner pass over ordinary text
// several bytes at a step, and fits in the processor's nearest cache.
type bloomFilter [1 << 12]uint64

// slot gives a gram two bits in one word, so that one load tests both.
func slot(gram uint64) (word, first, second uint64) {
	hash := gram * 0x9E3779B97F4A7C15
	return hash >> 52, hash >> 46 & 63, hash >> 40 & 63
}

func (s *bloomFilter) add(gram uint64) {
	word, first, second := slot(gram)
	s[word] |= 1<<first | 1<<second
}

// has returns 1 or 0, so that several answers can share one branch.
func (s *bloomFilter) has(gram uint64) uint64 {
	word, first, second := slot(gram)
	return (s[word] >> first) & (s[word] >> second) & 1
}

func load32(text []byte) uint64 { return uint64(binary.LittleEndian.Uint32(text)) }
