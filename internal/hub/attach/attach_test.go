package attach_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func blank(t *testing.T, width, height int) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// add stores files with a new Trigger, twice, as a retry would.
func add(t *testing.T, db *store.DB, scrubber *redact.Scrubber, files ...record.File) []record.Attachment {
	t.Helper()
	trigger, bundle := storetest.Append(t, db, record.Trigger{}), attach.Prepare(scrubber, files)
	for range 2 {
		storetest.Write(t, db, func(tx *store.Tx) error { return attach.Add(tx, trigger.ID, bundle) })
	}
	stored, err := attach.Of(db.Read(t.Context()), trigger.ID)
	if err != nil {
		t.Fatal(err)
	}
	return stored
}

func TestAFileIsKnownByItsBytesAndKeptWhole(t *testing.T) {
	cases := []struct {
		data []byte
		want string
	}{
		{blank(t, 30, 20), "picture image/png 30x20"},
		{blank(t, 30, 20)[:50], "binary image/png 0x0 not shown as a picture: it is damaged"},
		{[]byte("BMW sales\n\x1b[31mfell\x1b[0m\n"), "text text/plain"},
		{[]byte("caf\xe9\r\n"), "text text/plain"},
		{[]byte("\xff\xfeh\x00i\x00"), "text text/plain"},
		{nil, "text text/plain"},
		{[]byte("%PDF-1.4\n1 0 obj\n"), "binary application/pdf"},
		{[]byte("PK\x03\x04\x00\x00"), "binary application/zip"},
	}
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for _, c := range cases {
			stored := add(t, db, redact.New(), record.File{Name: "a.png", Data: c.data})
			a := stored[0]
			if got := fmt.Sprintf("%s %s %dx%d %s", a.Kind, a.Type, a.Width, a.Height, a.Note); len(stored) != 1 || !strings.HasPrefix(got, c.want) {
				t.Errorf("%q is stored %d times as %q, want %q", c.data, len(stored), got, c.want)
			}
			if data, err := attach.Data(db.Read(t.Context()), a); err != nil || !bytes.Equal(data, c.data) || a.Size != int64(len(data)) {
				t.Errorf("%q came back as %q, of size %d: %v", c.data, data, a.Size, err)
			}
		}
	})
}

func TestNoKeyIsStored(t *testing.T) {
	db, key := storetest.Open(t), rand.Text()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("key " + key)
	// A log that PowerShell began, and another program went on with.
	mixed := "\xff\xfeh\x00i\x00key " + key
	for _, data := range []string{"key " + key, wide, mixed, "\x00\x01" + key, string(blank(t, 4, 4)) + key} {
		a := add(t, db, redact.New(redact.Secret{Name: "KEY", Value: key}), record.File{Name: key + ".txt", Data: []byte(data)})[0]
		stored, err := attach.Data(db.Read(t.Context()), a)
		if text := string(attach.Text(stored)); err != nil || strings.Contains(a.Name+text+string(stored), key) || a.Note == "" || text == "" {
			t.Errorf("%q is stored as %+v with %q: %v", data, a, stored, err)
		}
	}
}

func TestPicturesPastTheLimitOnPixelsAreKeptAndNotDecoded(t *testing.T) {
	// Its header alone, which is all that is read of the last.
	header := []byte("GIF89a\x58\x1b\x58\x1b\x00\x00\x00")
	stored := add(t, storetest.Open(t), redact.New(), slices.Repeat([]record.File{{Data: header}}, 4)...)
	if !strings.Contains(stored[2].Note, "damaged") || !strings.Contains(stored[3].Note, "together") || stored[3].Size == 0 {
		t.Errorf("they are stored as %+v", stored)
	}
}

func TestAFilePastALimitIsNamed(t *testing.T) {
	db, large := storetest.Open(t), make([]byte, attach.MaxSize+1)
	files := []record.File{{Name: "huge", Data: large}, {Name: "gone", Problem: "it could not be fetched"}}
	for range 100 {
		files = append(files, record.File{Name: "small", Data: []byte("x")})
	}
	stored := add(t, db, redact.New(), files...)
	for i, want := range map[int]string{
		0: "huge " + attach.TooLarge, 1: "gone it could not", 2 + attach.MaxFiles: "small only 20 files", len(stored) - 1: "52 more files",
	} {
		_, err := attach.Data(db.Read(t.Context()), stored[i])
		if got := stored[i].Name + " " + stored[i].Note; !strings.HasPrefix(got, want) || !record.Refused(err) {
			t.Errorf("file %d is %q, and reading it gives %v; want %q", i, got, err, want)
		}
	}
}
