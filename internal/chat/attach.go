package chat

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

// cutAttach returns what follows /attach. That command keeps its place among the messages, unlike the others.
func cutAttach(line string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(line+" ", "/attach ")
	return strings.TrimSpace(rest), ok
}

// compose makes a message of a line, with the pictures whose paths it has and the
// files that /attach has put by. It reports false if there is nothing to send.
func (c *Chat) compose(line string) (api.NewMessage, bool) {
	if rest, ok := cutAttach(line); ok {
		if line = c.attachCommand(rest); line == "" {
			return api.NewMessage{}, false
		}
	}
	for _, path := range picturePaths(line) {
		if isPicture(path) {
			c.attach(path, ".")
		}
	}
	message := api.NewMessage{Thread: c.Thread, Text: line}
	message.Files, c.attached, c.attachedPaths = c.attached, nil, nil
	return message, true
}

// attachCommand returns the words after the path, which are sent with the file at once.
func (c *Chat) attachCommand(written string) (words string) {
	switch path, words := cutPath(written); {
	case written == "" && len(c.attached) == 0:
		c.showError(errors.New("name a file, as in /attach ~/report.pdf"))
	case written == "":
		c.tell(Count(len(c.attached), "file") + " taken off the next message.")
		c.attached, c.attachedPaths = nil, nil
	case path == "":
		c.showError(fmt.Errorf("%q does not start with the path of a file", record.Line(written, 200)))
	case words == "":
		c.attach(path, "; it goes with your next message.")
	case c.attach(path, "."):
		return words
	}
	return ""
}

// attach adds a file to the next message, says so or why not, and reports whether it is there.
func (c *Chat) attach(path, ending string) bool {
	if slices.Contains(c.attachedPaths, path) {
		return true
	}
	file, err := client.ReadFile(path)
	if err == nil {
		c.attached, err = client.AddFile(c.attached, file)
	}
	if err != nil {
		c.showError(err)
		return false
	}
	c.attachedPaths = append(c.attachedPaths, path)
	c.tell(fmt.Sprintf("Attached %s (%d kB)%s", record.Line(file.Name, 200), (len(file.Data)+999)/1000, ending))
	return true
}

// isPicture goes by the bytes, so that no other file is uploaded for its name alone.
// One that cannot be opened counts, which leads to the reason being shown.
func isPicture(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 512))
	return strings.HasPrefix(http.DetectContentType(start), "image/")
}
