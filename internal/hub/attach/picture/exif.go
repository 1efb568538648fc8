package picture

import (
	"bytes"
	"encoding/binary"
	"image"
)

// An orientation is EXIF's number, from 1 to 8, for how a camera stored its picture.
type orientation int

const asStored orientation = 1

func (o orientation) sideways() bool { return o >= 5 }

// size turns a stored size into the upright one, and back.
func (o orientation) size(p image.Point) image.Point {
	if o.sideways() {
		return image.Pt(p.Y, p.X)
	}
	return p
}

func (o orientation) upright(stored *image.RGBA) *image.RGBA {
	if o == asStored {
		return stored
	}
	size := stored.Rect.Size()
	out := image.NewRGBA(image.Rectangle{Max: o.size(size)})
	fromRight, fromBottom := o == 2 || o == 3 || o == 7 || o == 8, o == 3 || o == 4 || o == 6 || o == 7
	for y := range out.Rect.Dy() {
		for x := range out.Rect.Dx() {
			at := o.size(image.Pt(x, y))
			if fromRight {
				at.X = size.X - 1 - at.X
			}
			if fromBottom {
				at.Y = size.Y - 1 - at.Y
			}
			out.SetRGBA(x, y, stored.RGBAAt(at.X, at.Y))
		}
	}
	return out
}

// Two of JPEG's markers.
const app1, startOfScan = 0xe1, 0xda

var exifMark = []byte("Exif\x00\x00")

// findExif returns what follows the start of a file's EXIF block, or nil.
func findExif(data []byte, format string) []byte {
	switch format {
	case "jpeg":
		for at := 2; at+4 <= len(data) && data[at] == 0xff && data[at+1] != startOfScan; {
			if block, ok := bytes.CutPrefix(data[at+4:], exifMark); ok && data[at+1] == app1 {
				return block
			}
			at += 2 + int(binary.BigEndian.Uint16(data[at+2:]))
		}
	case "png":
		for at := 8; at+8 <= len(data); at += 12 + int(binary.BigEndian.Uint32(data[at:])) {
			if string(data[at+4:at+8]) == "eXIf" {
				return data[at+8:]
			}
		}
	case "webp":
		for at := 12; at+8 <= len(data); at += 8 + (int(binary.LittleEndian.Uint32(data[at+4:]))+1)&^1 {
			if string(data[at:at+4]) == "EXIF" {
				return bytes.TrimPrefix(data[at+8:], exifMark)
			}
		}
	}
	return nil
}

// orientationIn reads the block's first directory.
func orientationIn(exif []byte) orientation {
	const header, entry, tag = 8, 12, 0x0112
	if len(exif) < header {
		return asStored
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	at := int(order.Uint32(exif[4:])) + 2
	if at > len(exif) {
		return asStored
	}
	for left := order.Uint16(exif[at-2:]); left > 0 && at+entry <= len(exif); left, at = left-1, at+entry {
		if o := orientation(order.Uint16(exif[at+8:])); order.Uint16(exif[at:]) == tag && 1 <= o && o <= 8 {
			return o
		}
	}
	return asStored
}
