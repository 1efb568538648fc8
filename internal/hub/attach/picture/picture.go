// Package picture turns a PNG, JPEG, GIF or WebP file into what every provider takes.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"
	"slices"
	"sync"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // for image.Decode
)

// MaxPixels is the most that is decoded. The header tells, so a small file that
// would unpack to gigabytes costs nothing.
const MaxPixels = 52_000_000

// maxWidth is the most that JPEG and GIF can have. Scaling takes about 70 bytes for each pixel of a row.
const maxWidth = 1<<16 - 1

// maxScans is far more than a camera writes. Each scan of a JPEG can be a few bytes, and still costs a pass over all pixels.
const maxScans = 500

// maxBytes is what a view is compressed to, so that a request has room for several.
const maxBytes = 600_000

// The media types of views.
const (
	typePNG  = "image/png"
	typeJPEG = "image/jpeg"
)

// Readable reports whether a media type is that of a picture which [Scale] takes.
func Readable(mediaType string) bool {
	return slices.Contains([]string{typePNG, typeJPEG, "image/gif", "image/webp"}, mediaType)
}

// A Picture is a file that has been decoded and scaled.
type Picture struct {
	// Width and Height are the original's, upright.
	Width, Height int
	// Views come by level, and within one in reading order.
	Views []View
}

// A View is the picture, or a part of it, at one size.
type View struct {
	// Level counts from 0, which has the most detail. The views of one level make up the whole picture.
	Level  int    `json:"level"`
	Type   string `json:"type"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Size   int    `json:"size"`
	// Original says that the file itself serves, so Data is empty.
	Original bool   `json:"original,omitempty"`
	Data     []byte `json:"-"`
}

var errDamaged = errors.New("it is damaged, or of a variant that cannot be decoded")

// decoding has one picture in memory at a time, as each can take hundreds of megabytes.
var decoding sync.Mutex

// Pixels is how many [Scale] would decode.
func Pixels(data []byte) int {
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || header.Height <= 0 || header.Width > MaxPixels/header.Height {
		return 0
	}
	return header.Width * header.Height
}

// Scale makes the views of a file. Of an animation it takes the first frame. Its error is fit to show.
func Scale(data []byte) (Picture, error) {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || header.Width <= 0 || header.Height <= 0 || format == "jpeg" && bytes.Count(data, []byte{0xff, startOfScan}) > maxScans {
		return Picture{}, errDamaged
	}
	if header.Width > MaxPixels/header.Height {
		return Picture{}, fmt.Errorf("it has %dx%d pixels, over the limit of %d million", header.Width, header.Height, MaxPixels/1_000_000)
	}
	if header.Width > maxWidth {
		return Picture{}, fmt.Errorf("it is %d pixels wide, over the limit of %d", header.Width, maxWidth)
	}
	decoding.Lock()
	defer decoding.Unlock()
	source, err := decode(data)
	if err != nil {
		return Picture{}, err
	}
	exif := findExif(data, format)
	turn := orientationIn(exif)
	size := turn.size(source.Bounds().Size())
	p := Picture{Width: size.X, Height: size.Y}

	// A photo's EXIF block says where it was taken, which is none of a provider's business.
	_, cmyk := source.(*image.CMYK)
	usable := (format == "png" || format == "jpeg") && exif == nil && !cmyk && len(data) <= maxBytes
	for level, plan := range plans(size) {
		if usable && plan.size == size && len(plan.parts) == 1 {
			p.Views = append(p.Views, View{Level: level, Type: "image/" + format, Width: size.X, Height: size.Y, Size: len(data), Original: true})
			continue
		}
		// Each level is made from the one before, which is far quicker.
		scaled := turn.upright(resize(source, turn.size(plan.size)))
		source, turn = scaled, asStored
		for _, part := range plan.parts {
			view, err := encode(scaled.SubImage(part), format == "jpeg")
			if err != nil {
				return Picture{}, err
			}
			view.Level = level
			p.Views = append(p.Views, view)
		}
	}
	return p, nil
}

// decode outlives a decoder's panic, since anyone can send a file.
func decode(data []byte) (source image.Image, err error) {
	defer func() {
		if recover() != nil || err != nil || source.Bounds().Empty() {
			err = errDamaged
		}
	}()
	source, _, err = image.Decode(bytes.NewReader(data))
	return source, err
}

// encode prefers PNG for all but photos, as it keeps small text sharp.
func encode(part image.Image, photo bool) (View, error) {
	bounds := part.Bounds()
	var out bytes.Buffer
	view := func(mediaType string) View {
		return View{Type: mediaType, Width: bounds.Dx(), Height: bounds.Dy(), Size: out.Len(), Data: out.Bytes()}
	}
	if !photo {
		if err := png.Encode(&out, part); err != nil || out.Len() <= maxBytes {
			return view(typePNG), err
		}
	}
	// JPEG would make what is transparent black.
	flat := image.NewRGBA(bounds)
	draw.Draw(flat, bounds, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, bounds, part, bounds.Min, draw.Over)
	for quality := 85; ; quality -= 20 {
		out.Reset()
		if err := jpeg.Encode(&out, flat, &jpeg.Options{Quality: quality}); err != nil || out.Len() <= maxBytes || quality <= 25 {
			return view(typeJPEG), err
		}
	}
}
