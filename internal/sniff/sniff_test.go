package sniff

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestBinary(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "caf\xe9 \x1b[31mred\x1b[0m\a\b\r\n": false, strings.Repeat("a log line\n", 50) + "\x00\x00\x00\x00": false,
		"BMW and GIF89a are words": false, "%PDF-1.4\nall ASCII": true, string(testenv.PNG(1)): true,
	} {
		if Binary([]byte(text)) != want {
			t.Errorf("Binary(%.30q) is %t", text, !want)
		}
	}
}

func TestLiftTakesFilesAndLeavesOtherBase64(t *testing.T) {
	picture, signature := testenv.PNG(9), make([]byte, 256)
	_, _ = rand.Read(signature[16:])
	signature[3] = 9 // no format begins so
	encoded, other := base64.StdEncoding.EncodeToString(picture), base64.StdEncoding.EncodeToString(signature)
	var files Files
	got := files.Lift(`<img src="data:image/png;base64,` + encoded + `"> {"again":"` + encoded + `"} ` + other)
	if want := `<img src="[attached: file-1.png]"> {"again":"[attached: file-1.png]"} ` + other; got != want {
		t.Errorf("got %s", got)
	}
	if len(files) != 1 || !bytes.Equal(files[0].Data, picture) {
		t.Errorf("got %d files", len(files))
	}
}

func TestMaskedHidesOnlyBinaryLines(t *testing.T) {
	const readable = "caf\xe9 au lait\na\x00b\x00c\x00\n\x1b[1mbold\x1b[0m \x01\x02\n\n"
	if got := Masked(readable); got != readable {
		t.Errorf("got %q", got)
	}
	raw := "before\n" + string(testenv.PNG(2000)) + "\nafter"
	for _, text := range []string{raw, record.Storable(raw)} {
		if got := Masked(text); len(got) > 200 || !strings.HasPrefix(got, "before\n") || !strings.HasSuffix(got, "not shown]\nafter") {
			t.Errorf("got %q", got)
		}
	}
}
