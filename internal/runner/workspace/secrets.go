package workspace

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"earshot/internal/record"
	"earshot/internal/redact"
)

func (m *Manager) scrub(text string) string {
	clean, _ := m.Secrets.Scrubber().String(text)
	return clean
}

// Sanitize readies a message for the hub: no secret and no path of this machine.
func (m *Manager) Sanitize(text string) string {
	text = strings.ReplaceAll(text, m.DataDir, "<data folder>")
	for _, source := range m.Sources {
		if len(source.Path) > 1 {
			text = strings.ReplaceAll(text, source.Path, "<workspace>")
		}
	}
	return record.Storable(m.scrub(text))
}

// checkForSecrets refuses commits that add a known value anywhere, even one that a
// later commit removes, or a marker. What is committed is not the Worker's doing.
func (m *Manager) checkForSecrets(ctx context.Context, g git, w *worker, tip string) error {
	m.keysOf(w).learnWork(ctx, w)
	scan := &leakScan{scrubber: m.Secrets.Scrubber().KnownOnly()}
	log := []string{"log", "--no-show-signature", "--no-color", tip, "^" + w.Base}
	scan.enter("a commit's message, author or file names")
	if err := g.stream(ctx, scan.part, append(log, "--format=%an %ae %cn %ce%n%B", "--name-only", "-m")...); err != nil {
		return err
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		writer.CloseWithError(g.stream(ctx, writer, append(log, "--format=", "--patch", "-m", "--root", "--text", "--unified=0",
			"--find-renames", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")...))
	}()
	if err := scan.addedLines(reader); err != nil {
		return err
	}
	if scan.finish(); len(scan.leaks) == 0 {
		return checkForMarkers(ctx, g, w, tip)
	}
	return fmt.Errorf("the work was not delivered, because its commits hold the value of %s. "+
		"Take the value out and read it from the environment instead, "+
		"then run `git reset --soft %.12s` so that no earlier commit keeps it, and report again", m.scrub(some(scan.leaks)), w.Base)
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
