package store

import (
	_ "embed"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A Packing is the form in which a row's data is stored. It has a column of its
// own, as a user's bytes may themselves look compressed.
type Packing int64

// The forms. A new dictionary or method takes a new number.
const (
	Unpacked Packing = iota // as an earlier release stored it, and yet to be compressed
	Plain                   // as it came, since compressing gains nothing
	Zstd                    // one zstd frame, made with [dictionary]
)

// dictionary has the field names of GitHub's and GitLab's webhooks, which are most
// of a payload, and nobody's data. Stored rows need it byte for byte: never edit it.
//
//go:embed pack.dict
var dictionary []byte

const (
	dictionaryID = 1
	// minPacked is the size below which a frame's header outweighs the gain.
	minPacked = 128
	// maxUnpacked is far above any body, and keeps a damaged row from taking all memory.
	maxUnpacked = 1 << 30
)

// Pools let an idle hub give the memory back. The options are fixed, so neither constructor can fail.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(dictionaryID, dictionary), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(512<<10), zstd.WithLowerEncoderMem(true))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderDictRaw(dictionaryID, dictionary), zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxMemory(maxUnpacked))
		return decoder
	}}
)

// Packed is data in its stored form.
type Packed struct {
	Data    []byte
	Packing Packing
	// Size is that of the data as it came. Only [Pack] sets it.
	Size int64
}

// Pack compresses data. That takes time, so do it before a write where you can.
func Pack(data []byte) Packed {
	plain := Packed{data, Plain, int64(len(data))}
	if len(data) < minPacked {
		return plain
	}
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	if frame := encoder.EncodeAll(data, make([]byte, 0, len(data)/8)); len(frame) < len(data) {
		return Packed{frame, Zstd, plain.Size}
	}
	return plain
}

// ScanPacked reads the columns data and packing.
func ScanPacked(row Row) (p Packed, err error) {
	err = row.Scan(&p.Data, &p.Packing)
	return p, err
}

// Unpack returns the data as it came.
func (p Packed) Unpack() ([]byte, error) {
	switch p.Packing {
	case Unpacked, Plain:
		return p.Data, nil
	case Zstd:
		decoder := decoders.Get().(*zstd.Decoder)
		defer decoders.Put(decoder)
		data, err := decoder.DecodeAll(p.Data, nil)
		if err != nil {
			return nil, fmt.Errorf("stored data is damaged (%w); restore a backup, or forget the record", err)
		}
		return data, nil
	}
	return nil, fmt.Errorf("%w: it has data in form %d; upgrade Earshot", ErrNewer, p.Packing)
}
