package window

import (
	"fmt"

	"earshot/internal/record"
)

// File is an attachment on one line, with its name, whoever chose that.
func File(a record.Attachment) string {
	if a.Kind == record.MissingFile {
		return fmt.Sprintf("%s %q, not kept: %s", a.ID, a.Name, a.Note)
	}
	text := fmt.Sprintf("%s %q, %s", a.ID, a.Name, FileFacts(a))
	if a.Note != "" {
		text += "; " + a.Note
	}
	return text
}

// FileFacts is what can be said of an attachment without its sender's words.
func FileFacts(a record.Attachment) string {
	switch a.Kind {
	case record.MissingFile:
		return "not kept"
	case record.PictureFile:
		return fmt.Sprintf("%s, %dx%d, %s", a.Type, a.Width, a.Height, Size(a.Size))
	}
	return a.Type + ", " + Size(a.Size)
}

// Files lists a record's attachments within so many tokens, each on a new line.
func Files(files []record.Attachment, tokens int) (text string) {
	for i, a := range files {
		line, rest := "\nAttached: "+File(a), fmt.Sprintf("\n[%d more attachments; recall %s lists them]", len(files)-i, a.RecordID)
		if Tokens(text+line+rest) > tokens {
			return text + rest
		}
		text += line
	}
	return text
}

// FileLine is [File] for a mention in passing, which leaves out a stranger's name for it.
func FileLine(a record.Attachment) string {
	if a.Outside {
		return a.ID + " outside data, " + FileFacts(a)
	}
	return File(a)
}
