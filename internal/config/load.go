package config

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is far above any real configuration.
const maxFileSize = 1 << 20

// DefaultPath is the configuration file in the user's own folder.
func DefaultPath() string { return filepath.Join(xdg.ConfigHome, "earshot", "config.toml") }

// DefaultDataDir is the data folder in the user's own folder.
func DefaultDataDir() string { return filepath.Join(xdg.DataHome, "earshot") }

// Load reads the file at path. An empty path means [DefaultPath], which need
// not exist.
func (s Schema) Load(path string) (*Config, error) {
	optional := path == ""
	if optional {
		path = DefaultPath()
	}
	text, err := read(path)
	if err != nil && (!optional || !errors.Is(err, fs.ErrNotExist)) {
		return nil, err
	}
	return s.Parse(path, text)
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w; `earshot init --config FILE` writes one", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a configuration; check the path", path)
	}
	return text, nil
}

// Parse reads a configuration. Errors name path, and relative paths in the
// text start at its folder.
func (s Schema) Parse(path string, text []byte) (*Config, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", path, err)
	}
	config, err := s.decode(path, text)
	if err != nil {
		return nil, err
	}
	if err := s.checkAll(config, text); err != nil {
		return nil, err
	}
	return config, nil
}

// Parse is [Schema.Parse] for a text that names no channel. A user's file needs the whole schema.
func Parse(path string, text []byte) (*Config, error) { return Schema{}.Parse(path, text) }

// Template is a configuration that sets nothing. Its lines that start with "# "
// are examples that load once that is removed, and those with "##" are prose.
//
//go:embed template.toml
var Template string
