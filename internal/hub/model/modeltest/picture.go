package modeltest

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/gif" // for image.Decode
	_ "image/jpeg"
	_ "image/png"
	"slices"
	"strings"

	_ "golang.org/x/image/webp" // for image.Decode

	"earshot/internal/hub/model"
)

// Anthropic's limits, which are the tightest of the large providers'.
const (
	maxPictures, maxEncoded, maxSide = 100, 5 << 20, 8000
	// With more than manyPictures in a request, each has a lower limit.
	manyPictures, maxSideOfMany = 20, 2000
	pixelsPerToken              = 750
)

// BlindPrefix opens the name of a model that refuses every picture.
const BlindPrefix = "blind"

// pictureParts names each format's part for a picture.
var pictureParts = map[string]string{Chat: "image_url", Responses: "input_image", Anthropic: "image"}

// see checks and returns the pictures among the parts of some content.
func (p *prompt) see(where string, content any) (pictures []model.Picture, _ *refusal) {
	for _, each := range list(content) {
		part := obj(each)
		if part["type"] != pictureParts[p.Format] {
			continue
		}
		picture, refused := p.picture(where, part)
		if refused != nil {
			return nil, refused
		}
		pictures = append(pictures, picture)
	}
	return pictures, nil
}

func (p *prompt) picture(where string, part object) (model.Picture, *refusal) {
	if strings.HasPrefix(p.Model, BlindPrefix) {
		return model.Picture{}, invalid("this model does not support image input")
	}
	mediaType, encoded, ok := source(part)
	if !ok {
		return model.Picture{}, invalid("%s: Invalid image part. Expected base64-encoded data with an image MIME type.", where)
	}
	data, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil {
		return model.Picture{}, invalid("%s: invalid base64 data for an image", where)
	}
	if len(encoded) > maxEncoded {
		return model.Picture{}, invalid("%s: image exceeds 5 MB maximum: %d bytes > %d bytes", where, len(encoded), maxEncoded)
	}
	decoded, format, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return model.Picture{}, invalid("Could not process image")
	}
	size := decoded.Bounds().Size()
	p.sides = append(p.sides, max(size.X, size.Y))
	switch longest := slices.Max(p.sides); {
	case mediaType != "image/"+format:
		return model.Picture{}, invalid("%s: Image does not match the provided media type %s", where, mediaType)
	case longest > maxSide:
		return model.Picture{}, invalid("%s: At least one of the image dimensions exceed max allowed size: %d pixels", where, maxSide)
	case longest > maxSideOfMany && len(p.sides) > manyPictures:
		return model.Picture{}, invalid("%s: At least one of the image dimensions exceed max allowed size for many-image requests: %d pixels",
			where, maxSideOfMany)
	case len(p.sides) > maxPictures:
		return model.Picture{}, invalid("too many images and documents: %d + 0 > %d", len(p.sides), maxPictures)
	}
	// A picture counts by its pixels, in place of the text that its block is about to add.
	p.Tokens += size.X*size.Y/pixelsPerToken - tokens(encoded)
	return model.Picture{Type: mediaType, Width: size.X, Height: size.Y, Size: len(data), Data: data}, nil
}

// source reads a part in its own format's shape, and in no other.
func source(part object) (mediaType, encoded string, ok bool) {
	var url string
	switch part["type"] {
	case "image":
		from := obj(part["source"])
		return str(from["media_type"]), str(from["data"]), from["type"] == "base64" && unknown(from, "type media_type data") == "" &&
			unknown(part, "type source cache_control") == ""
	case "image_url":
		url, ok = str(obj(part["image_url"])["url"]), unknown(part, "type image_url") == ""
	default:
		url, ok = str(part["image_url"]), unknown(part, "type image_url detail") == ""
	}
	rest, isData := strings.CutPrefix(url, "data:")
	mediaType, encoded, isBase64 := strings.Cut(rest, ";base64,")
	return mediaType, encoded, ok && isData && isBase64
}

// show adds the pictures in some content to the user's turn.
func (p *prompt) show(where string, content any) *refusal {
	pictures, refused := p.see(where, content)
	turn := p.turn(model.User)
	turn.Pictures = append(turn.Pictures, pictures...)
	return refused
}

// checkParts refuses content with a part of any but the space-separated types.
func checkParts(where string, content any, types string) *refusal {
	for _, part := range list(content) {
		if kind := str(obj(part)["type"]); !slices.Contains(strings.Fields(types), kind) {
			return invalid("%s: Invalid value: '%s'. Supported values are: '%s'.", where, kind, strings.ReplaceAll(types, " ", "', '"))
		}
	}
	return nil
}
