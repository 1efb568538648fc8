package toolchain

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"earshot/internal/lazy"
	"earshot/internal/secret/keyfile"
)

const maxSettings = 1 << 20

// folder returns the one that a variable names, or else its usual place in the home folder.
func (s *Set) folder(variable, underHome string) string {
	if dir := s.vars[variable]; filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join("/", s.vars["HOME"], underHome)
}

// settings returns the text of one of the user's files. One in a workspace counts
// as empty, so that no repository can add a host.
func (s *Set) settings(elem ...string) string {
	path := filepath.Join(elem...)
	if !filepath.IsAbs(path) || !s.trusts(path) {
		return ""
	}
	text, _ := keyfile.Load(path, maxSettings) // most users have none
	return string(text)
}

// anyExists reports whether one of the files does. "~/" is the home folder.
func (s *Set) anyExists(files ...string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			return exists("/", s.vars["HOME"], rest)
		}
		return file != "" && exists(file)
	})
}

// settingsInVariables returns those that the environment gives a tool.
func (s *Set) settingsInVariables(prefix string) map[string]string {
	values := map[string]string{}
	for name, value := range s.vars {
		if setting, ok := strings.CutPrefix(strings.ToLower(name), prefix); ok && value != "" {
			values[strings.ReplaceAll(setting, "_", "-")] = value
		}
	}
	return values
}

// lend links what the user has installed under dir into a job's home folder, at the
// same place under inHome. The job can install more beside it.
func (s *Set) lend(dir, inHome string, patterns ...string) setup {
	lent := setup{Links: map[string]string{}}
	if !s.trusts(dir) {
		return lent
	}
	for _, path := range matching(dir, patterns...) {
		// A job makes its own locks.
		if name, err := filepath.Rel(dir, path); err == nil && !strings.HasSuffix(name, ".lck") && !strings.Contains("/"+name, "/.") {
			lent.Links[filepath.Join(inHome, name)] = path
		}
	}
	if len(lent.Links) > 0 {
		lent.Readable = []string{dir}
	}
	return lent
}

// keptOf returns the named settings of a TOML text, and no others: logins lie beside
// them. A "*" in a name stands for any key. It calls note with each text that it keeps.
func keptOf(text string, names []string, note func(key, value string)) string {
	var all map[string]any
	if toml.Unmarshal([]byte(text), &all) != nil {
		return "" // the user's own tool fails on it too
	}
	var keep func(path, key string, value any) any
	keep = func(path, key string, value any) any {
		switch value := value.(type) {
		case map[string]any:
			kept := map[string]any{}
			for key, inner := range value {
				if inner = keep(filepath.Join(path, strings.ReplaceAll(key, "/", "_")), key, inner); inner != nil {
					kept[key] = inner
				}
			}
			if len(kept) == 0 {
				return nil
			}
			return kept
		case []any:
			var kept []any
			for _, inner := range value {
				if inner = keep(path, key, inner); inner != nil {
					kept = append(kept, inner)
				}
			}
			if len(kept) == 0 {
				return nil
			}
			return kept
		}
		if !slices.ContainsFunc(names, func(name string) bool { ok, _ := filepath.Match(name, path); return ok }) {
			return nil
		}
		if text, ok := value.(string); ok {
			note(key, withoutLogins(text))
			return withoutLogins(text)
		}
		return value
	}
	kept, _ := keep("", "", all).(map[string]any)
	out, _ := toml.Marshal(kept) // it was read as TOML
	return string(out)
}

var (
	reference = lazy.Regexp(`\$\{(?:env\.)?(\w+)(?::?-([^}]*))?\}`)
	// origin is a URL's start up to its path, or a variable that stands for that.
	origin = lazy.Regexp(`^(\$\{[^}]*\}|\w+://[^/?]*)`)
)

// address returns a URL from a settings file, without its login. Variables are filled
// in only before the path, since one further on is likely to be a token.
func (s *Set) address(text string) string {
	text = withoutLogins(strings.TrimSpace(text))
	start := origin().FindString(text)
	return withoutLogins(reference().ReplaceAllStringFunc(start, func(found string) string {
		match := reference().FindStringSubmatch(found)
		return cmp.Or(s.vars[match[1]], match[2])
	}) + text[len(start):])
}

// localPath returns the path that a place for packages names. What is no path opens nothing.
func localPath(place string) string { return strings.TrimPrefix(place, "file://") }

var userInfo = lazy.Regexp(`://[^/\s]*@`)

// withoutLogins removes the user and password from each URL in text.
func withoutLogins(text string) string { return userInfo().ReplaceAllString(text, "://") }
