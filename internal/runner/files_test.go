package runner_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
	"earshot/internal/record"
)

func (r *rig) file(req link.FileRequest) (string, error) {
	if req.Worker == "" {
		req.Fence = fence
		req.Call = record.CallPrefix.New()
	}
	result, err := r.File(r.t.Context(), req)
	return result.Text, err
}

func (r *rig) must(req link.FileRequest) string {
	r.t.Helper()
	text, err := r.file(req)
	check(r.t, err)
	return text
}

func read(path string) link.FileRequest { return link.FileRequest{Op: link.ReadFile, Path: path} }

func write(path, content string) link.FileRequest {
	return link.FileRequest{Op: link.WriteFile, Path: path, Content: content}
}

func edit(path, old, replacement string) link.FileRequest {
	return link.FileRequest{Op: link.EditFile, Path: path, Old: old, New: replacement}
}

func newFileRig(t *testing.T, script string) *rig {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker(script)
	return r
}

func TestReadPagesThroughNumberedLines(t *testing.T) {
	r := newFileRig(t, `seq 5000 >long; mkdir dir; head -c 100000 /dev/zero | tr '\0' x >dir/wide; printf '\377\376h\0i\0' >dir/utf16`)
	equal(t, r.must(read("a.txt")), "1\tone\n2\ttwo\n3\tthree")
	equal(t, r.must(link.FileRequest{Op: link.ReadFile, Path: "a.txt", Offset: 2, Lines: 1}), "2\ttwo\n[lines 2 to 2 of 3; read on with offset 3]")
	equal(t, r.must(read(".")), ".git/\na.txt\ndir/\nlong")
	equal(t, r.must(read(r.worker("pwd")+"/dir/utf16")), "1\thi")
	for name, want := range map[string]string{"long": "read on with offset", "dir/wide": "more bytes in this line"} {
		text := r.must(link.FileRequest{Op: link.ReadFile, Path: name, MaxBytes: 500})
		contains(t, text, want)
		equal(t, len(text) <= 500, true)
	}
}

func TestFileToolsRefuseWithTheNextMove(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "outside")
	check(t, os.WriteFile(outside, []byte("untouched"), 0o600))
	r := newFileRig(t, `ln -s `+outside+` abs; ln -s ../home rel; ln -s loop loop; ln -s .git inner; mkfifo pipe
		printf 'a\0b' >bin; head -c 9000000 /dev/zero >big; printf '\tx = 1\n' >tabs`)
	for _, c := range []struct {
		req  link.FileRequest
		want string
	}{
		{read("../home"), "outside the workspace"},
		{read(outside), "outside the workspace"},
		{read("abs"), "outside the workspace"},
		{write("abs", "x"), "outside the workspace"},
		{write("rel/x", "x"), "outside the workspace"},
		{read("loop"), "symbolic links"},
		{read("pipe"), "is a pipe"},
		{write("pipe", "x"), "is a pipe"},
		{read("pipe/x"), "not a directory"},
		{read("bin"), "binary"},
		{read("big"), "use the shell"},
		{read("absent"), "does not exist"},
		{read(""), "path is empty"},
		{read("a\x00b"), "cannot be used"},
		{write(".", "x"), "is a folder"},
		{write("a.txt/x", "x"), "not a directory"},
		{write("inner/config", "x"), "git's own files"},
		{write("new", strings.Repeat("x", 9<<20)), "too large"},
		{edit("a.txt", "t", "T"), "2 times"},
		{edit("a.txt", "four", "4"), "read the file again"},
		{edit("a.txt", "", "4"), "write_file"},
		{edit("tabs", "  x = 1", "x"), "other spaces"},
		{link.FileRequest{Op: link.ReadFile, Path: "a.txt", Offset: 9}, "only 3 lines"},
	} {
		_, err := r.file(c.req)
		refused(t, err, c.want)
		lacks(t, err.Error(), r.data)
	}
	equal(t, r.user("cat "+outside), "untouched")

	r.worker("cd ..; mv repo old; ln -s " + filepath.Dir(outside) + " repo")
	_, err := r.file(read("outside"))
	refused(t, err, "cannot be opened")
}

func TestWritesKeepLineEndsModesAndLinks(t *testing.T) {
	r := newFileRig(t, `printf '\357\273\277a\r\nb\r\nc\r\n' >dos; chmod 755 dos; ln -s dos link`)
	content := func() string {
		data, err := os.ReadFile(filepath.Join(r.clone(), "dos"))
		check(t, err)
		return string(data)
	}
	r.must(edit("link", "a\nb", "A\nB"))
	equal(t, r.must(edit("dos", "c", "c\nd")), "Edited dos at line 3.")
	equal(t, content(), "\uFEFFA\r\nB\r\nc\r\nd\r\n")
	r.must(write("dos", "x\ny\n"))
	equal(t, content(), "\uFEFFx\r\ny\r\n")
	r.must(write("new/deep/file", "t t\n"))
	r.must(link.FileRequest{Op: link.EditFile, Path: "new/deep/file", Old: "t", New: "u", All: true})
	equal(t, r.worker("test -x dos -a -L link; cat new/deep/file"), "u u")
}

func TestSecretsAreNeitherShownNorOverwrittenByMarkers(t *testing.T) {
	r := newFileRig(t, `printf 'export COLOR=teal\nNOTE="first\nsecond=line"\n' >.env; ln -s .env alias; printf 'key `+madeUpKey+`\nport 1\n' >conf`)
	for _, name := range []string{".env", "alias"} {
		equal(t, strings.HasSuffix(r.must(read(name)), "\nCOLOR=\nNOTE="), true)
		_, err := r.file(write(name, "COLOR=\n"))
		refused(t, err, "cannot see")
	}
	shown := r.must(read("conf"))
	lacks(t, shown, madeUpKey)
	line := strings.TrimPrefix(strings.Split(shown, "\n")[0], "1\t")
	for _, req := range []link.FileRequest{write("conf", line+"\nport 2\n"), edit("conf", line, line+" # ours"), edit("conf", "port 1", line)} {
		_, err := r.file(req)
		refused(t, err, "redaction marker")
	}
	r.must(edit("conf", "port 1", "port 2"))
	equal(t, sh(t, r.clone(), "cat conf"), "key "+madeUpKey+"\nport 2")
}

func TestFencesHoldAcrossARestart(t *testing.T) {
	r := newFileRig(t, "true")
	grow := edit("a.txt", "one", "one more")
	grow.Fence = link.Fence{Worker: workerID, Epoch: 2, Call: "cal_1"}
	first := r.must(grow)
	r.open()
	equal(t, r.must(grow), first)
	equal(t, r.worker("head -1 a.txt"), "one more")

	_, err := r.file(read("a.txt"))
	equal(t, err, link.ErrStale)
	_, err = r.tryDeliver()
	equal(t, err, link.ErrStale)

	// This is the journal as a crash in the middle of the edit leaves it.
	r.user(`for call in ` + r.data + `/runner/workers/*/calls/*; do echo '{"done":false}' >$call; done`)
	_, err = r.file(grow)
	equal(t, errors.Is(err, link.ErrUnknownOutcome), true)
	equal(t, r.worker("head -1 a.txt"), "one more")
}
