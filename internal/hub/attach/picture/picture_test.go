package picture

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func encoded(tb testing.TB, m image.Image, encode func(io.Writer, image.Image) error) []byte {
	var out bytes.Buffer
	if err := encode(&out, m); err != nil {
		tb.Fatal(err)
	}
	return out.Bytes()
}

func asJPEG(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, nil) }
func asGIF(w io.Writer, m image.Image) error  { return gif.Encode(w, m, nil) }

func black(width, height int) *image.Gray { return image.NewGray(image.Rect(0, 0, width, height)) }

func noise(width, height int) *image.Gray {
	m := black(width, height)
	_, _ = rand.NewChaCha8([32]byte{}).Read(m.Pix)
	return m
}

func pngChunk(kind string, data []byte) []byte {
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), kind+string(data)...)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
}

// afterHeader is where a PNG's first chunk ends.
const afterHeader = 33

func webp(tb testing.TB) []byte {
	data, err := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func TestViews(t *testing.T) {
	for want, data := range map[string][]byte{
		"0 original png 30x20":                                         encoded(t, black(30, 20), png.Encode),
		"0 original jpeg 600x300, 1 jpeg 448x224":                      encoded(t, black(600, 300), asJPEG),
		"0 png 30x20":                                                  encoded(t, black(30, 20), asGIF),
		"0 png 1x1":                                                    webp(t),
		"0 png 1568x784, 1 png 448x224":                                encoded(t, black(2000, 1000), png.Encode),
		"0 jpeg 1000x1000, 1 png 448x448":                              encoded(t, noise(1000, 1000), png.Encode),
		"0 png 1x1000, 0 png 1x1001, 1 png 1x1568, 2 png 1x448":        encoded(t, black(1, 1953), png.Encode),
		"0 png 600x1524, 0 png 600x1524, 1 png 314x1568, 2 png 90x448": encoded(t, black(600, 3000), png.Encode),
	} {
		p, err := Scale(data)
		var got []string
		for _, v := range p.Views {
			kind := strings.TrimPrefix(v.Type, "image/")
			if v.Original {
				kind, v.Data = "original "+kind, data
			}
			header, format, err := image.DecodeConfig(bytes.NewReader(v.Data))
			if err != nil || "image/"+format != v.Type || v.Size != len(v.Data) || v.Size > maxBytes || header.Width != v.Width {
				t.Errorf("%s: a view of %d bytes is a %s of %v: %v", want, v.Size, format, header, err)
			}
			got = append(got, fmt.Sprintf("%d %s %dx%d", v.Level, kind, v.Width, v.Height))
		}
		if strings.Join(got, ", ") != want || err != nil {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}

func TestEveryShapeIsCoveredWithinTheLimits(t *testing.T) {
	sides := []int{1, 2, 47, 448, 449, 640, 1280, 1568, 1569, 4000, 9000, 40000, MaxPixels}
	for _, width := range sides {
		for _, height := range sides {
			if width*height > MaxPixels {
				continue
			}
			for _, p := range plans(image.Pt(width, height)) {
				var covered image.Rectangle
				for i, part := range p.parts {
					if max(part.Dx(), part.Dy()) > maxEdge || part.Dx()*part.Dy() > maxArea*101/100 || i > 0 && !part.Overlaps(covered) {
						t.Errorf("%dx%d has the part %v", width, height, part)
					}
					covered = covered.Union(part)
				}
				if covered.Empty() || covered != (image.Rectangle{Max: p.size}) || len(p.parts) > maxParts {
					t.Errorf("%dx%d has the plan %v", width, height, p)
				}
			}
		}
	}
}

func TestAPhotoIsTurnedUprightAndLosesItsEXIF(t *testing.T) {
	// It is stored with a white patch at the top left.
	stored := black(64, 32)
	for i := range 16 * 16 {
		stored.SetGray(i%16, i/16, color.Gray{255})
	}
	patches := []image.Point{1: {8, 8}, {56, 8}, {56, 24}, {8, 24}, {8, 8}, {24, 8}, {24, 56}, {8, 56}}
	for turn := byte(1); turn <= 8; turn++ {
		little := []byte{'I', 'I', 42, 0, 8, 0, 0, 0, 1, 0, 0x12, 1, 3, 0, 1, 0, 0, 0, turn, 0, 0, 0}
		big := []byte{'M', 'M', 0, 42, 0, 0, 0, 8, 0, 1, 1, 0x12, 0, 3, 0, 0, 0, 1, 0, turn, 0, 0}
		segment := slices.Concat([]byte{0xff, 0xe1, 0, byte(8 + len(little))}, exifMark, little)
		for _, data := range [][]byte{
			slices.Insert(encoded(t, stored, asJPEG), 2, segment...),
			slices.Insert(encoded(t, stored, png.Encode), afterHeader, pngChunk("eXIf", big)...),
		} {
			p, err := Scale(data)
			if err != nil {
				t.Fatal(err)
			}
			shown, format, err := image.Decode(bytes.NewReader(p.Views[0].Data))
			if err != nil {
				t.Fatal(err)
			}
			light, _, _, _ := shown.At(patches[turn].X, patches[turn].Y).RGBA()
			if light < 0xf000 || (p.Height == 64) != (turn >= 5) || shown.Bounds().Dy() != p.Height || findExif(p.Views[0].Data, format) != nil {
				t.Errorf("a %s with the orientation %d is %dx%d, with %x for its patch", format, turn, p.Width, p.Height, light)
			}
		}
	}
}

func TestABombIsRefusedFromItsHeader(t *testing.T) {
	small := encoded(t, black(1, 1), png.Encode)
	header := append([]byte{0, 1, 0, 0, 0, 1, 0, 0}, small[24:29]...)
	_, err := Scale(slices.Concat(small[:8], pngChunk("IHDR", header), small[afterHeader:]))
	if err == nil || !strings.Contains(err.Error(), "65536x65536 pixels, over the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAJPEGWithEndlessScansIsRefused(t *testing.T) {
	data := append(encoded(t, black(8, 8), asJPEG), bytes.Repeat([]byte{0xff, startOfScan}, maxScans)...)
	if _, err := Scale(data); err == nil {
		t.Error("it was decoded")
	}
}

func FuzzScale(f *testing.F) {
	for _, data := range [][]byte{
		encoded(f, noise(9, 9), png.Encode), encoded(f, noise(9, 9), asJPEG), encoded(f, noise(9, 9), asGIF), webp(f),
	} {
		f.Add(data)
		f.Add(data[:len(data)*2/3])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Scale(data)
		if (err == nil) != (len(p.Views) > 0) {
			t.Errorf("%d views, and %v", len(p.Views), err)
		}
	})
}

func BenchmarkScale(b *testing.B) {
	for name, data := range map[string][]byte{
		"screenshot": encoded(b, image.NewRGBA(image.Rect(0, 0, 2880, 1800)), png.Encode),
		"photo":      encoded(b, image.NewRGBA(image.Rect(0, 0, 4000, 3000)), asJPEG),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := Scale(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// The scaler's memory grows with a row's length, whatever the number of rows.
func TestAThinPictureCostsLittleMemory(t *testing.T) {
	data := encoded(t, image.NewGray(image.Rect(0, 0, 4_000_000, 1)), png.Encode)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Scale(data)
	runtime.ReadMemStats(&after)
	if used := (after.TotalAlloc - before.TotalAlloc) >> 20; used > 50 || err == nil || !strings.Contains(err.Error(), "pixels wide") {
		t.Errorf("%d bytes took %d MiB, and gave %v", len(data), used, err)
	}
}
