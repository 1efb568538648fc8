package mail

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"earshot/internal/testenv"
)

func TestAttachmentsKeepTheirBytesAndNames(t *testing.T) {
	picture := testenv.PNG(20)
	for header, want := range map[string]string{
		`Content-Type: image/png; name="=?UTF-8?B?w6QucG5n?="`:                                 "ä.png",
		`Content-Disposition: attachment; filename*=ISO-8859-1''p%E4ring%201.png`:              "päring 1.png",
		`Content-Disposition: inline; filename*0*=Shift_JIS'ja'%93%FA; filename*1*=%96%7B.png`: "日本.png",
		`Content-Disposition: attachment; filename*0="it's "; filename*1="Sam's.png"`:          "it's Sam's.png",
		"Content-Type: image/png\nContent-ID: <shot>\nContent-Disposition: inline":             "unnamed.png",
		`Content-Type: text/plain`: "unnamed.png",
	} {
		l, err := readLetter(strings.NewReader("Content-Type: multipart/related; boundary=b\n\n--b\nContent-Type: text/html\n\n" +
			`Look <img src="cid:shot"><img src="http://127.0.0.1:1/pixel.png">` + "\n--b\n" + header +
			"\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString(picture) + "\n--b--\n"))
		if err != nil {
			t.Fatal(err)
		}
		if len(l.files) != 1 || l.files[0].Name != want || !bytes.Equal(l.files[0].Data, picture) || strings.Contains(l.whole(), "IHDR") {
			t.Errorf("%s: %d files, and %.200q", header, len(l.files), l.whole())
		}
	}
}

func TestAPictureWithinHTMLIsAFile(t *testing.T) {
	picture := testenv.PNG(20)
	l, err := readLetter(strings.NewReader("Content-Type: text/html\n\n" +
		`Look <img src="data:image/png;base64,` + base64.StdEncoding.EncodeToString(picture) + `">`))
	if err != nil || l.text != "Look" || len(l.files) != 1 || !bytes.Equal(l.files[0].Data, picture) {
		t.Errorf("got %.200q, %v", l.whole(), err)
	}
}
