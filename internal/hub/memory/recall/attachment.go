package recall

import (
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

var (
	attachmentEdge       = edge{"attachment", `SELECT id FROM attachments WHERE record_id = $1 ORDER BY seq`}
	attachmentFirstEdges = []edge{{"attached_to", `SELECT record_id FROM attachments WHERE id = $1`}}
)

func openAttachment(r store.Reader, id string) (document, error) {
	a, err := attach.Get(r, id)
	if err != nil {
		return document{}, err
	}
	heading, text := window.File(a), ""
	if a.Outside {
		// The name is the stranger's own words too.
		heading, text = id+" attachment, "+window.FileFacts(a), strings.TrimSpace("Named "+a.Name+"\n"+a.Note)+"\n"
	}
	c := content{text: text}
	switch a.Kind {
	case record.BinaryFile:
		heading += "\nIt is not text. A Worker can save it with save_attachment."
	case record.TextFile:
		data, err := attach.Data(r, a)
		if err != nil {
			return document{}, err
		}
		c.log = section(string(attach.Text(data)))
	}
	return document{heading: heading, outside: a.Outside, content: c}, nil
}

func attachmentSummary(r store.Reader, id string) (string, error) {
	a, err := attach.Get(r, id)
	return strings.TrimPrefix(window.FileLine(a), id+" "), err
}
