package swap

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"earshot/internal/disk"
)

const (
	version       = 1
	planFile      = "plan.json"
	originalsFile = "originals.tar"
)

// A plan is on disk for just as long as its folder may be half changed.
type plan struct {
	Version int     `json:"version"`
	ID      string  `json:"id"`
	Folder  text    `json:"folder"`
	Inode   uint64  `json:"inode"`
	Files   []entry `json:"files"`
	Made    []text  `json:"made"`   // folders to make, parents first
	Pruned  []text  `json:"pruned"` // folders to remove if they fall empty, parents first
}

// An entry has a path's sums before and after, which are empty for no file or link.
type entry struct {
	Name   text   `json:"name"`
	Old    string `json:"old"`
	New    string `json:"new"`
	source string
	header *tar.Header
}

// text is stored with escapes, because JSON would mangle a name that is not UTF-8.
type text string

func (t text) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(t))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (t *text) UnmarshalText(data []byte) error {
	s, err := strconv.Unquote(`"` + string(data) + `"`)
	*t = text(s)
	return err
}

func (p *plan) draft(name text) string {
	return path.Join(path.Dir(string(name)), fmt.Sprintf(".earshot-draft-%.12x", sha256.Sum256([]byte(p.ID+string(name)))))
}

// record makes the originals durable, and then the plan.
func (t tree) record(journal string, p *plan, since time.Time) (err error) {
	if err := os.Mkdir(journal, 0o700); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, discard(journal))
		}
	}()
	file, err := os.OpenFile(filepath.Join(journal, originalsFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := bufio.NewWriterSize(file, 1<<16)
	w := tar.NewWriter(buffer)
	for _, dir := range p.Pruned {
		info, err := t.Lstat(string(dir))
		if err == nil {
			_, err = writeHeader(w, dir+"/", info, "")
		}
		if err != nil {
			return err
		}
	}
	for i := range p.Files {
		if err := t.archive(w, &p.Files[i], since); err != nil {
			return fmt.Errorf("%q: %w", p.Files[i].Name, err)
		}
	}
	err = errors.Join(w.Close(), buffer.Flush(), file.Sync(), disk.SyncDir(journal), disk.SyncDir(filepath.Join(journal, "..")))
	if err != nil {
		return err
	}
	return disk.Save(filepath.Join(journal, planFile), p)
}

func (t tree) archive(w *tar.Writer, e *entry, since time.Time) error {
	name := string(e.Name)
	if info, err := t.look(name); info == nil || info.IsDir() {
		return err
	}
	info, content, err := read(t, name)
	if err != nil {
		return err
	}
	defer content.Close()
	var target string
	var to io.Writer = w
	if !info.Mode().IsRegular() {
		to = io.Discard
		if target, err = t.Readlink(name); err != nil {
			return err
		}
	}
	if e.header, err = writeHeader(w, e.Name, info, target); err != nil {
		return err
	}
	if e.Old, err = copySum(to, content, info.Mode()); err != nil {
		return err
	}
	// The time is read after the content, so that it covers a save during the copy.
	if info, err = t.Lstat(name); err != nil {
		return err
	}
	after, err := tar.FileInfoHeader(info, target) // It finds ctime on every system.
	if err == nil && changedAfter(after.ChangeTime, since) {
		return errEdited
	}
	return err
}

func writeHeader(w *tar.Writer, name text, info fs.FileInfo, target string) (*tar.Header, error) {
	h, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return nil, err
	}
	h.Name, h.Format = string(name), tar.FormatPAX // Only PAX keeps nanoseconds.
	return h, w.WriteHeader(h)
}

// discard removes only a journal's own files, and the plan for good before the originals that it needs.
func discard(journal string) error {
	for _, name := range []string{planFile, planFile + ".new", originalsFile, ""} {
		err := os.Remove(filepath.Join(journal, name))
		if name == planFile && (err == nil || errors.Is(err, fs.ErrNotExist)) {
			err = disk.SyncDir(journal)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Recover undoes what a Do that was cut short has changed, and removes its journal. A missing journal is no error.
// kept names files that someone has edited since; they are left as they are, and the journal then stays, renamed, at saved.
func Recover(journal string) (kept []string, saved string, err error) {
	var head struct{ Version int } // Read alone, as the rest may have another shape in a later version.
	if err = disk.Load(filepath.Join(journal, planFile), &head); errors.Is(err, fs.ErrNotExist) {
		return nil, "", discard(journal)
	}
	if err == nil && head.Version != version {
		err = fmt.Errorf("the journal has version %d and this Earshot reads version %d; upgrade Earshot", head.Version, version)
	}
	var p plan
	if err == nil {
		err = disk.Load(filepath.Join(journal, planFile), &p)
	}
	if err == nil {
		// On a full disk, the files that the first pass shrinks make room for the others.
		if kept, err = undo(journal, &p); err != nil {
			kept, err = undo(journal, &p)
		}
	}
	if err != nil {
		return nil, "", fmt.Errorf("not all files could be put back (%w); the originals are in %s",
			err, filepath.Join(journal, originalsFile))
	}
	if len(kept) == 0 {
		return nil, "", discard(journal)
	}
	saved = filepath.Clean(journal) + ".kept-" + p.ID
	if err := os.Rename(journal, saved); err != nil {
		return kept, "", fmt.Errorf("%q were edited and not put back; the originals are in %s: %w", kept, journal, err)
	}
	_ = disk.SyncDir(filepath.Dir(saved)) // If the rename is lost, the next Recover repeats it.
	return kept, saved, nil
}

// An original is a member of the archive.
type original struct {
	*tar.Header
	content io.Reader
}

// index gives each member its own reader, so that they can be restored in parallel.
func index(file *os.File) (map[text]original, error) {
	originals := map[text]original{}
	for r := tar.NewReader(file); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return originals, nil
		}
		if err != nil {
			return nil, err
		}
		offset, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		o := original{h, io.NewSectionReader(file, offset, h.Size)}
		if h.Typeflag == tar.TypeSymlink {
			o.content = strings.NewReader(h.Linkname)
		}
		originals[text(path.Clean(h.Name))] = o
	}
}
