package chat

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/lazy"
)

// These bound the search of a long paste.
const (
	maxPath        = 1024
	maxPathEndings = 200
)

var (
	pictureEnding = lazy.Regexp(`(?i)\.(?:png|jpe?g|gif|webp)\b`)
	pathOpening   = lazy.Regexp("(?:^|[\\s'\"`(<\\[:=@])(file://|~/|\\.{0,2}/)")
	escaped       = lazy.Regexp(`'\\''|'"'"'|\\.`)
)

// picturePaths returns the files, named as pictures are, whose paths are in a message.
// It works back from each such ending, as a pasted path may have bare spaces. A name
// with no folder is a mere mention.
func picturePaths(text string) (paths []string) {
	for _, ending := range pictureEnding().FindAllStringIndex(text, maxPathEndings) {
		if rest := text[ending[1]:]; len(rest) > 1 && strings.ContainsAny(rest[:1], "./-") && !strings.ContainsAny(rest[1:2], " .\n'\"") {
			continue // the path goes on
		}
		before := text[max(ending[1]-maxPath, 0):ending[1]]
		before = before[strings.LastIndexByte(before, '\n')+1:]
		for _, opening := range slices.Backward(pathOpening().FindAllStringSubmatchIndex(before, -1)) {
			if path := findFile(before[opening[2]:]); path != "" {
				if !slices.Contains(paths, path) {
					paths = append(paths, path)
				}
				break
			}
		}
	}
	return paths
}

// cutPath parts a text that starts with a file's path, quoted or not, from the words that follow.
func cutPath(text string) (path, words string) {
	for end := min(len(text), maxPath); end > 0; end = strings.LastIndexAny(text[:end], " \n") {
		if path = cmp.Or(findFile(text[:end]), findFile(strings.Trim(text[:end], `'"`))); path != "" {
			return path, strings.TrimSpace(text[end:])
		}
	}
	return "", ""
}

// findFile returns the file that a path leads to, in any form that a terminal writes, or "".
func findFile(written string) string {
	unescaped := escaped().ReplaceAllStringFunc(written, func(escape string) string {
		if escape[0] == '\'' {
			return "'"
		}
		return escape[1:]
	})
	for _, path := range []string{written, unescaped} {
		if info, err := os.Stat(expand(path)); err == nil && info.Mode().IsRegular() {
			return expand(path)
		}
	}
	return ""
}

func expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, _ := os.UserHomeDir() // without one, no file is found
		return filepath.Join(home, rest)
	}
	if rest, ok := strings.CutPrefix(path, "file://"); ok {
		if decoded, err := url.PathUnescape(rest); err == nil {
			rest = decoded
		}
		return strings.TrimPrefix(rest, "localhost")
	}
	return path
}
