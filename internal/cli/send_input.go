package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/secret/keyfile"
	"earshot/internal/sniff"
)

// fillMessage reads what the arguments left to standard input and to files.
// Whatever is no text becomes an attachment, wherever it was given.
func fillMessage(cmd *cobra.Command, m *api.NewMessage, bodyFile string, files []string) (err error) {
	piped := bodyFile == "-" || slices.Contains(files, "-")
	if piped && m.Text == "-" || bodyFile == "-" && slices.Contains(files, "-") {
		return errors.New("standard input can be read only once; give - in one place")
	}
	if m.Text == "-" || m.Text == "" && !piped && !chat.IsTerminal(cmd.InOrStdin()) {
		if m.Text, err = readTextOrAttach(cmd, m, "-"); err != nil {
			return err
		}
		m.Text = strings.TrimRight(m.Text, "\r\n")
	} else if !piped {
		if err := attachRedirected(cmd, m); err != nil {
			return err
		}
	}
	if bodyFile != "" {
		body, err := readTextOrAttach(cmd, m, bodyFile)
		if err != nil {
			return err
		}
		m.Body = api.Document(body)
	}
	for _, path := range files {
		file, err := readAttachment(cmd, path)
		if err == nil {
			m.Files, err = client.AddFile(m.Files, file)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// attachRedirected takes standard input that nobody asked for, if it is no text.
// Text is left unread, as it may be the list of a shell's loop.
func attachRedirected(cmd *cobra.Command, m *api.NewMessage) error {
	in, isFile := cmd.InOrStdin().(*os.File)
	if !isFile {
		return nil
	}
	start := make([]byte, 4096)
	if info, err := in.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		start = peekPipe(in, start)
	} else if err == nil && info.Mode().IsRegular() {
		n, _ := in.ReadAt(start, 0)
		start = start[:n]
	} else {
		return nil
	}
	// A list with NUL between its names looks binary too, but has no known format.
	if !sniff.Known(start) {
		return nil
	}
	_, err := readTextOrAttach(cmd, m, "-")
	return err
}

func readTextOrAttach(cmd *cobra.Command, m *api.NewMessage, path string) (string, error) {
	file, err := readInput(cmd, path)
	if err != nil {
		return "", err
	}
	if text := keyfile.Decode(file.Data); !sniff.Binary([]byte(text)) {
		return text, nil
	}
	if err := client.RefuseKeys(path); err != nil && path != "-" {
		return "", err
	}
	m.Files, err = client.AddFile(m.Files, file)
	return "", err
}

func readAttachment(cmd *cobra.Command, path string) (api.NewFile, error) {
	if path == "-" {
		return readInput(cmd, path)
	}
	return client.ReadFile(path)
}

func readInput(cmd *cobra.Command, path string) (api.NewFile, error) {
	source, err := openInput(cmd, path)
	if err != nil {
		return api.NewFile{}, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, api.MaxEvent+1))
	name := filepath.Base(path)
	if path == "-" {
		path, name = "standard input", sniff.Name("stdin", data)
	}
	if len(data) > api.MaxEvent {
		err = fmt.Errorf("%s is over 25 MiB, the most in one message; send the part that matters", path)
	}
	return api.NewFile{Name: name, Data: data}, err
}
