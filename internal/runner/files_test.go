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
	return link.FileRequest{Op: link.EditFile, Path: path, Edits: []link.Edit{{Old: old, New: replacement}}}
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
		{read("/elsewhere/file"), "outside the workspace"},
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
		{edit("a.txt", "four", "4"), "with grep"},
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
	contains(t, r.must(write("dos", "x\ny\n")), "keeps its CRLF")
	equal(t, content(), "\uFEFFx\r\ny\r\n")
	r.must(write("new/deep/file", "t t\n"))
	r.must(link.FileRequest{Op: link.EditFile, Path: "new/deep/file", Edits: []link.Edit{{Old: "t", New: "u", All: true}}})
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
	r.must(write("conf", line+"\nport 2\n"))
	r.must(edit("conf", line, "our "+line+" # ours"))
	_, err := r.file(edit("conf", "port 2", line))
	refused(t, err, "only stands for a value")
	equal(t, sh(t, r.clone(), "cat conf"), "our key "+madeUpKey+" # ours\nport 2")
}

func grep(pattern, path, glob string) link.FileRequest {
	return link.FileRequest{Op: link.GrepFiles, Pattern: pattern, Path: path, Glob: glob}
}

func TestFileToolsReachTemporaryFilesAndNothingBeyond(t *testing.T) {
	r := newFileRig(t, `echo note >$HOME/note; cd $TMPDIR; echo made >job; ln -s /tmp/job latest; ln -s ../home up; ln -s $HOME home; mkfifo pipe`)
	tmp := filepath.Join(r.clone(), "..", "tmp")
	for _, name := range []string{"/tmp/job", "$TMPDIR/job", "${TMPDIR}/job", tmp + "/job", "/tmp/latest"} {
		equal(t, r.must(read(name)), "1\tmade")
	}
	r.must(write("/tmp/new/file", "one"))
	r.must(edit("$TMPDIR/new/file", "one", "two"))
	equal(t, r.worker("cat $TMPDIR/new/file; git status --short"), "two")
	equal(t, r.must(grep("two", "/tmp", "")), "/tmp/new/file:1:two")
	equal(t, r.must(read("~/note")), "1\tnote")
	for _, name := range []string{"/tmp/up/note", "/tmp/home/note", "$TMPDIR/../home/note", tmp + "/../repo/a.txt", r.data + "/token"} {
		_, err := r.file(read(name))
		refused(t, err, "outside the workspace")
	}
	for name, want := range map[string]string{"/tmp/pipe": "is a pipe", "~/note": "only read", "/tmp": "is a folder"} {
		_, err := r.file(write(name, "x"))
		refused(t, err, want)
	}
}

func TestAPictureIsReadAsItsBytes(t *testing.T) {
	r := newFileRig(t, `printf '%s\0' %PDF-1.4 >paper.png`)
	png := []byte("\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR")
	r.must(link.FileRequest{Op: link.WriteFile, Path: "/tmp/shot", Data: png})
	result, err := r.File(t.Context(), link.FileRequest{Fence: fence, Op: link.ReadFile, Path: "/tmp/shot"})
	check(t, err)
	equal(t, result.Text+string(result.Data), string(png))
	_, err = r.file(read("paper.png"))
	refused(t, err, "9 bytes (application/pdf)")
}

func TestGrepFindsWhatGitWould(t *testing.T) {
	r := newFileRig(t, `mkdir -p src/deep/build src/gen node_modules/dep/dist .venv logs 'app/[id]'
		printf '%s\n' '# no' node_modules/ dist '*.log' '!keep.log' /top.go 'logs/**' '!logs/kept' '{a,b}' 'src/**/build' >.gitignore
		printf 'gen/\r\n/only.go \r\n' >src/.gitignore; echo '*' >.venv/.gitignore; echo mine >>.git/info/exclude
		for f in top.go a mine x.log keep.log src/top.go src/only.go src/deep/only.go src/deep/b.ts src/deep/build/c src/gen/d.go \
			node_modules/dep/dist/e.js .venv/f.py logs/gone logs/kept 'app/[id]/page.tsx'; do echo needle >$f; done
		printf 'needle\0' >bin; echo needle >$HOME/note; ln -s $HOME out; ln -s $HOME/note note; mkfifo pipe`)
	equal(t, r.must(grep("", "", "**")), r.worker("git ls-files -co --exclude-standard | LC_ALL=C sort"))
	for _, c := range [][4]string{
		{"", "", "*.go", "src/deep/only.go src/top.go"},
		{"", "", "src/*.go", "src/top.go"},
		{"", "src", "src/**/*.{go,ts}", "src/deep/b.ts src/deep/only.go src/top.go"},
		{"", "src", "deep/", "src/deep/b.ts src/deep/only.go"},
		{"", "src/deep", "!*.go", "src/deep/b.ts"},
		{"", "", "app/[id]/*.tsx", "app/[id]/page.tsx"},
		{"", "node_modules", "*.js", "node_modules/dep/dist/e.js"},
		{"", "", ".venv/**/*.py", ".venv/f.py"},
		{"(?i)NEE+dle$", "", "{a,bin,note,pipe,*.log}", "a:1:needle -- keep.log:1:needle"},
		{"needle", "x.log", "", "x.log:1:needle"},
		{"tw.", "", "", "1\tone a.txt:2:two 3\tthree"},
	} {
		equal(t, strings.ReplaceAll(r.must(grep(c[0], c[1], c[2])), "\n", " "), c[3])
	}
	contains(t, r.must(grep("absent", "", "")), "What git ignores was left out")
	contains(t, r.must(grep("needle", "bin", "")), "is a binary file")
	for want, req := range map[string]link.FileRequest{
		`use f\(x`: grep("f(x", "", ""), "glob": grep("", "", "[a"), "outside": grep("x", "out", ""), "leads outside": grep("", "", "../*"),
		"is a pipe": grep("x", "pipe", ""), "does not exist": grep("x", "absent", ""), "a pattern": grep("", "", ""),
	} {
		_, err := r.file(req)
		refused(t, err, want)
	}
}

func TestGrepKeepsToItsLimits(t *testing.T) {
	r := newFileRig(t, `seq 150 >one; seq 150 >two; (seq 3000 | tr -d '\n'; printf pin; seq 9000 | tr -d '\n') >wide; seq 1500000 >z`)
	contains(t, r.must(grep(`^\d+$`, "", "{one,two}")), "two:40:40\n[80 of 300 matching lines; narrow the pattern, the path or the glob. "+
		"More in: one (110), two (110)]")
	text := r.must(grep("pin", "", ""))
	contains(t, text, "3000pin123")
	contains(t, text, "left to the shell: z]")
	equal(t, len(text) < 1000, true)
	small := grep(".", "", "")
	small.MaxBytes = 1000
	equal(t, len(r.must(small)) <= 1000, true)
}

func TestGrepAndEditTellNothingOfASecret(t *testing.T) {
	body := strings.Repeat("TWFkZSB1cDEy", 5)
	r := newFileRig(t, `echo 'COLOR=teal' >.env; echo 'key `+madeUpKey+`' >conf
		printf '%s\n' '-----BEGIN PRIVATE'' KEY-----' `+body+" "+body+` >notes`)
	wide := []byte("\xff\xfe")
	for _, letter := range []byte("key " + madeUpKey) {
		wide = append(wide, letter, 0)
	}
	r.must(link.FileRequest{Op: link.WriteFile, Path: "wide", Data: wide})
	contains(t, r.must(grep("^key", "wide", "")), "wide:1:key [redacted:")
	for _, right := range []string{"teal", madeUpKey[:12], body[:12]} {
		for _, rest := range []string{"", "|redacted", "|dacted", "|Earshot", "|private"} {
			equal(t, r.must(grep(right+rest, "", "")), r.must(grep("wrong"+rest, "", "")))
		}
	}
	_, err := r.file(edit("conf", "key "+madeUpKey[:12], "x"))
	refused(t, err, "old_text is not in it")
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
