package console

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// One page of a log has at most so many bytes and lines.
const (
	pageBytes = 48 << 10
	pageLines = 400
)

const plainText = "text/plain; charset=utf-8"

// A textPage is a bounded part of a long text.
type textPage struct {
	ID    string
	Lines []logLine
	// From and To are its place among Size bytes.
	From, To, Size int64
	// AtEnd says that it was read backwards, so its last lines matter most.
	AtEnd bool
	// Found has the lines that match Find, if that was asked.
	Find, Found string
}

type logLine struct {
	// At is its first byte, which names it while a log grows.
	At   int64
	Text string
}

// textPageOf returns the part that the visit asks for, or else the start or the end.
func textPageOf(v *visit, id string, text io.ReaderAt, size int64, atEnd bool) (s textPage, err error) {
	if from := v.number("from", -1); from >= 0 || v.FormValue("before") == "" && !atEnd {
		s, err = readForward(text, min(max(from, 0), size), size)
	} else {
		s, err = readBack(text, min(v.number("before", size), size), pageBytes, pageLines)
	}
	s.ID, s.Size, s.Find = id, size, v.FormValue("find")
	if err != nil || s.Find == "" {
		return s, err
	}
	found, err := recall.Recall(v.r, v.viewer, recall.Query{ID: id, Grep: s.Find})
	if s.Found = found.Text; found.HasMore {
		s.Found += "\n… and more; narrow the search."
	}
	return s, err
}

func readForward(text io.ReaderAt, from, size int64) (textPage, error) {
	lines, err := readLines(text, from, min(from+pageBytes, size))
	if from+pageBytes < size && len(lines) > 1 {
		lines = lines[:len(lines)-1]
	}
	return textPageFrom(from, lines[:min(len(lines), pageLines)]), err
}

func readBack(text io.ReaderAt, before, maxBytes int64, maxLines int) (textPage, error) {
	from := max(before-maxBytes, 0)
	lines, err := readLines(text, from, before)
	for len(lines) > maxLines || len(lines) > 1 && from == before-maxBytes && from > 0 {
		// The first line may be only the end of one.
		from, lines = from+int64(len(lines[0])), lines[1:]
	}
	s := textPageFrom(from, lines)
	s.AtEnd = true
	return s, err
}

func readLines(text io.ReaderAt, from, to int64) ([][]byte, error) {
	if from >= to {
		return nil, nil
	}
	data := make([]byte, to-from)
	if _, err := text.ReadAt(data, from); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return slices.Collect(bytes.Lines(data)), nil
}

func textPageFrom(from int64, lines [][]byte) textPage {
	s := textPage{From: from, To: from}
	for _, line := range lines {
		s.Lines = append(s.Lines, logLine{s.To, digest.Clean(record.Storable(strings.TrimRight(string(line), "\r\n")))})
		s.To += int64(len(line))
	}
	return s
}

func jobPage(v *visit, id string) (_ view, err error) {
	var page struct {
		record.Job
		Log   textPage
		Graph graph
	}
	if page.Job, err = jobs.Get(v.r, id); err != nil {
		return view{}, err
	}
	log := jobs.Log(v.r, page.Job)
	if page.Log, err = textPageOf(v, id, log, log.Size(), page.Shrunk == nil); err != nil {
		return view{}, err
	}
	page.Graph, err = graphOf(v, id)
	// A search reads the whole log, so it is not repeated at every change.
	return view{Template: "job", Title: page.Command, Section: "work", Still: page.Log.Find != "", Page: page}, err
}

// download sends the whole of a log, a body, a result or a model's window.
func download(w http.ResponseWriter, v *visit) (err error) {
	id := v.PathValue("id")
	if err := store.Check(v.r, v.viewer, id); err != nil {
		return err
	}
	var text, path string
	switch {
	case record.AttachmentPrefix.Names(id):
		return v.forward(w, "GET /attachments/"+id+"/content", "", nil)
	case record.JobPrefix.Names(id):
		path = "/jobs/" + id + "/log"
	case record.TriggerPrefix.Names(id):
		path = "/triggers/" + id + "/body"
	case record.StepPrefix.Names(id):
		text, err = wholeWindow(v, id)
	case record.CallPrefix.Names(id):
		text, _, err = contentOf(v, id)
	default:
		err = record.Refuse(record.ErrNotFound, "%s has nothing to download", id)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Disposition", `attachment; filename="`+id+`.txt"`)
	if path != "" {
		return v.forward(w, "GET "+path, "", nil)
	}
	w.Header().Set("Content-Type", plainText)
	_, _ = io.WriteString(w, text)
	return nil
}
