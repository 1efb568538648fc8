package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/git"
)

func (m *Manager) scrub(text string) string {
	clean, _ := m.Secrets.Scrubber().String(text)
	return clean
}

// Sanitize readies a message for the hub: no secret and no path of this machine.
func (m *Manager) Sanitize(text string) string {
	text = strings.ReplaceAll(text, m.DataDir, "<data folder>")
	if m.Annex != "" {
		text = strings.ReplaceAll(text, m.Annex, "<data folder>")
	}
	for _, source := range m.Sources() {
		if len(source.Path) > 1 {
			text = strings.ReplaceAll(text, source.Path, "<workspace>")
		}
	}
	return record.Storable(m.scrub(text))
}

// findLeaks says where the commits of some revisions add a known value, even one
// that a later commit removes. What is committed elsewhere is not the Worker's doing.
func (m *Manager) findLeaks(ctx context.Context, repo git.Repo, revisions []string) ([]string, error) {
	scan := &leakScan{scrubber: m.Secrets.Scrubber().KnownOnly()}
	// Of a merge, only what differs from git's own result is the Worker's.
	log := []string{"log", "--stdin", "--no-show-signature", "--no-color", "--diff-merges=remerge"}
	scan.enter("a commit's message, author or file names")
	if err := repo.Lines(revisions).Stream(ctx, scan.part, append(log, "--format=%an %ae %cn %ce%n%B", "--name-only")...); err != nil {
		return nil, err
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		writer.CloseWithError(repo.Lines(revisions).Stream(ctx, writer, append(log, "--format=", "--patch", "--root", "--text", "--unified=0",
			"--find-renames", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")...))
	}()
	err := scan.addedLines(reader)
	scan.finish()
	return scan.leaks, err
}

// A leakScan looks for known values in one named part after another.
type leakScan struct {
	scrubber *redact.Scrubber
	where    string
	part     *redact.Writer
	leaks    []string
}

func (s *leakScan) enter(where string) {
	if s.part != nil {
		s.finish()
	}
	s.where, s.part = where, s.scrubber.Writer(io.Discard)
}

func (s *leakScan) finish() {
	s.part.Close()
	for _, finding := range s.part.Findings() {
		if leak := finding.Name + " in " + s.where; finding.Certain && !slices.Contains(s.leaks, leak) {
			s.leaks = append(s.leaks, leak)
		}
	}
}

// addedLines scans the lines that a patch adds, however long they are.
func (s *leakScan) addedLines(patch io.Reader) error {
	lines := bufio.NewReaderSize(patch, 64<<10)
	var inHunk, added, continued bool
	for {
		line, err := lines.ReadSlice('\n')
		if !continued {
			added = inHunk && bytes.HasPrefix(line, []byte("+"))
			switch {
			case added:
				line = line[1:]
			case bytes.HasPrefix(line, []byte("diff ")):
				inHunk = false
			case bytes.HasPrefix(line, []byte("@@")):
				inHunk = true
			case bytes.HasPrefix(line, []byte("+++ ")):
				s.enter(strings.TrimPrefix(strings.TrimSpace(string(line[4:])), "b/"))
			}
		}
		if added {
			_, _ = s.part.Write(line) // it writes to io.Discard
		}
		if continued = errors.Is(err, bufio.ErrBufferFull); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !continued {
			return err
		}
	}
}
