package testenv

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
)

// PNG returns a picture of noise, 32 pixels high, which its width tells from others.
func PNG(width int) []byte {
	picture := image.NewGray(image.Rect(0, 0, width, 32))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var out bytes.Buffer
	_ = png.Encode(&out, picture) // a buffer takes it all
	return out.Bytes()
}
