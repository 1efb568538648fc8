package model

import (
	"encoding/base64"
	"iter"
)

// A Picture is a PNG or JPEG image in a user's turn. Its JSON leaves the bytes out.
type Picture struct {
	// ID is its attachment's, and View says which form of that it is.
	ID   string `json:"id"`
	View int    `json:"view"`
	// Label is the text that goes before it.
	Label  string `json:"label"`
	Type   string `json:"type"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	Size   int    `json:"size"`
	Data   []byte `json:"-"`
}

// URL is the picture as a data URL.
func (p Picture) URL() string {
	return "data:" + p.Type + ";base64," + base64.StdEncoding.EncodeToString(p.Data)
}

// Pictures yields every picture of the request, those in results too.
func (r Request) Pictures() iter.Seq[*Picture] {
	return func(yield func(*Picture) bool) {
		each := func(pictures []Picture) bool {
			for i := range pictures {
				if !yield(&pictures[i]) {
					return false
				}
			}
			return true
		}
		for _, message := range r.Messages {
			for _, result := range message.Results {
				if !each(result.Pictures) {
					return
				}
			}
			if !each(message.Pictures) {
				return
			}
		}
	}
}

// HasPictures reports whether the request has any.
func (r Request) HasPictures() bool {
	for range r.Pictures() {
		return true
	}
	return false
}
