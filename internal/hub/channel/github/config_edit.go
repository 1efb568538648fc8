package github

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/config"
	"earshot/internal/disk"
)

// addToText returns the text of a configuration file with what wanted has and
// its [github] section lacks: the token, the API's URL, repositories and
// trusted logins. All else stays as it was written, comments too.
func addToText(schema config.Schema, path string, text []byte, wanted Config) ([]byte, error) {
	before, err := schema.Parse(path, text)
	if err != nil {
		return nil, err
	}
	has, edit := config.SectionOf[Config](before), &sectionEdit{text: string(text), newline: "\n"}
	if bytes.Contains(text, []byte("\r\n")) {
		edit.newline = "\r\n"
	}
	for _, login := range wanted.Trusted {
		edit.addTo("trusted", has.Trusted, login)
	}
	for _, repo := range wanted.Repos {
		edit.addTo("repos", has.Repos, repo)
	}
	if has.APIURL == "" && wanted.APIURL != "" {
		edit.set("api_url", strconv.Quote(wanted.APIURL))
	}
	if !has.canPost() {
		edit.set("token", strconv.Quote(wanted.Token))
	}
	after, err := schema.Parse(path, []byte(edit.text))
	if err != nil || !config.SectionOf[Config](after).covers(wanted.Repos) {
		return nil, fmt.Errorf("%s is laid out in a way that cannot be edited safely; "+
			"under [github], add %q to repos and %q to trusted yourself", path, wanted.Repos, wanted.Trusted)
	}
	return []byte(edit.text), nil
}

// covers reports whether the section has a token and lists all these repositories.
func (cfg Config) covers(repos []string) bool {
	return cfg.canPost() && !slices.ContainsFunc(repos, func(repo string) bool { return !listed(cfg.Repos, repo) })
}

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(has string) bool { return strings.EqualFold(has, name) })
}

type sectionEdit struct{ text, newline string }

// body returns where the section's keys begin and end, and adds it if need be.
func (e *sectionEdit) body() (start, end int) {
	header := regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*\[[ \t]*github[ \t]*\].*\n`)
	if e.text != "" && !strings.HasSuffix(e.text, "\n") {
		e.text += e.newline
	}
	if !header.MatchString(e.text) {
		e.text = strings.TrimLeft(e.text+e.newline, "\r\n") + "[github]" + e.newline
	}
	start, end = header.FindStringIndex(e.text)[1], len(e.text)
	if next := regexp.MustCompile(`(?m)^[ \t]*\[`).FindStringIndex(e.text[start:]); next != nil {
		end = start + next[0]
	}
	return start, end
}

func (e *sectionEdit) set(key, value string) {
	at, _ := e.body()
	e.text = e.text[:at] + key + " = " + value + e.newline + e.text[at:]
}

func (e *sectionEdit) addTo(key string, has []string, item string) {
	if listed(has, item) {
		return
	}
	start, end := e.body()
	list := regexp.MustCompile(`(?m)^[ \t]*` + key + `[ \t]*=[ \t]*\[`).FindStringIndex(e.text[start:end])
	if list == nil {
		e.set(key, "["+strconv.Quote(item)+"]")
		return
	}
	e.text = e.text[:start+list[1]] + strconv.Quote(item) + ", " + e.text[start+list[1]:]
}

// addToFile is [addToText] on the file itself, which need not exist. It
// reports whether anything changed.
func addToFile(schema config.Schema, path string, wanted Config) (changed bool, err error) {
	// A file kept with someone's dotfiles is a link, which must stay one.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	edited, err := addToText(schema, path, text, wanted)
	if err != nil || bytes.Equal(edited, text) {
		return false, err
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	return true, disk.Replace(path, edited, mode)
}
