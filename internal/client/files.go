package client

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"earshot/internal/hub/api"
	"earshot/internal/secret/keyfile"
)

// RefuseKeys refuses a file that is for keys, since the hub could redact only
// those that it knows or can tell by their form.
func RefuseKeys(path string) error {
	whole, err := filepath.Abs(path)
	if target, _ := filepath.EvalSymlinks(whole); keyfile.Closed(filepath.ToSlash(whole)) || keyfile.Closed(filepath.ToSlash(target)) {
		return fmt.Errorf("%s is a file for keys, so it is not attached; `earshot secrets` stores a key safely", path)
	}
	return err
}

// ReadFile reads a file to attach. Of one that is too large, it reads enough for [AddFile] to refuse it.
func ReadFile(path string) (api.NewFile, error) {
	if err := RefuseKeys(path); err != nil {
		return api.NewFile{}, err
	}
	source, err := os.Open(path)
	if err != nil {
		return api.NewFile{}, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, api.MaxFileBytes+1))
	return api.NewFile{Name: filepath.Base(path), Data: data}, err
}

// AddFile returns a message's files with one more, if that fits.
func AddFile(files []api.NewFile, file api.NewFile) ([]api.NewFile, error) {
	total := len(file.Data)
	for _, earlier := range files {
		total += len(earlier.Data)
	}
	if len(files) >= api.MaxFiles || total > api.MaxFileBytes {
		return files, fmt.Errorf("%s does not fit: a message takes %d files and %d MiB in all; send less, or in several messages",
			file.Name, api.MaxFiles, api.MaxFileBytes>>20)
	}
	return append(slices.Clip(files), file), nil
}
