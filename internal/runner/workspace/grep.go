package workspace

import (
	"context"
	"errors"
	"io/fs"

	"earshot/internal/runner/workspace/search"
)

func (m *Manager) grep(ctx context.Context, w *worker, call *fileCall) (string, error) {
	if call.Pattern == "" && call.Glob == "" {
		return "", errors.New("grep needs a pattern to find lines, or a glob to list files")
	}
	pattern, err := search.ParsePattern(call.Pattern)
	if err != nil {
		return "", err
	}
	name, glob, err := search.ParseGlob(call.Path, call.Glob)
	if err != nil {
		return "", err
	}
	call.Path = name
	return m.onFile(w, call, func() (string, error) {
		text, err := search.Run(ctx, search.Query{
			Pattern: pattern, Glob: glob, Root: call.root, Start: call.target, Name: name,
			Open: openRegular, Scrubber: call.scrubber, Room: call.room(),
		})
		if errors.Is(err, fs.ErrNotExist) {
			return "", errors.New("does not exist; search the folder above it, or use a glob that begins with **/")
		}
		return text, err
	})
}
