package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// explain names the line, and never quotes it: it might hold a pasted key.
func explain(file reflect.Type, path string, text []byte, err error) error {
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var problems []error
		for _, each := range unknown.Errors {
			line, _ := each.Position()
			key := strings.Join(each.Key(), ".")
			problems = append(problems, fmt.Errorf("%s, line %d: unknown key %q; %s",
				path, line, key, cmp.Or(misplaced(text, key), alternatives(file, each.Key()))))
		}
		return errors.Join(problems...)
	}
	bad, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", path, err)
	}
	line, _ := bad.Position()
	message := strings.TrimPrefix(bad.Error(), "toml: ")
	switch {
	case strings.HasPrefix(message, "cannot decode"), strings.HasPrefix(message, "cannot store"):
		if key := keyAt(text, line); wanted(file, key) != "" {
			message = key + " must be " + wanted(file, key)
		}
	case strings.Contains(message, "UTF-8"):
		message += "; save the file as UTF-8"
	case strings.Contains(message, "U+000D"):
		message += "; save the file with LF or CRLF line ends"
	case strings.Contains(message, "U+00C2"):
		message = "there is a no-break space or a like sign, as in text copied from a web page; type the line again"
	case strings.Contains(message, "escape"), strings.Contains(message, "hex"):
		message += `; put text with a backslash in 'single quotes'`
	case toml.Unmarshal(text, new(any)) != nil && !strings.Contains(message, "already"):
		message += `; a setting is written key = "text", with straight quotes`
	}
	return fmt.Errorf("%s, line %d: %s", path, line, message)
}

// misplaced says where keep_bodies goes, if an unknown key is that or a section that has it.
func misplaced(text []byte, key string) string {
	if _, inside := keyLines(text)[key+".keep_bodies"]; inside || strings.HasSuffix("."+key, ".keep_bodies") {
		return "put keep_bodies under [limits]"
	}
	return ""
}

// alternatives says what could stand in the place of an unknown key.
func alternatives(t reflect.Type, key []string) string {
	known := 0
	for ; known < len(key)-1 && inner(t, key[known]) != nil; known++ {
		t = inner(t, key[known])
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
	}
	switch {
	case t.Kind() != reflect.Struct:
		return "docs/configuration.md lists the keys"
	case known == 0:
		sections := slices.DeleteFunc(keysOf(t), func(name string) bool { return name == "sandbox" })
		return "every key but sandbox belongs below one of these sections: " + strings.Join(sections, ", ")
	case key[known] == "sandbox":
		return "put sandbox above the first section"
	}
	return fmt.Sprintf("[%s] takes %s", strings.Join(key[:known], "."), strings.Join(keysOf(t), ", "))
}

func keysOf(section reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(section) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}

// keyAt returns the dotted key whose value is on a line.
func keyAt(text []byte, line int) (key string) {
	start := 0
	for name, at := range keyLines(text) {
		if at <= line && (at > start || at == start && len(name) > len(key)) && !entryNumber().MatchString(name) {
			key, start = name, at
		}
	}
	return key
}

// wanted says what a key takes, in a person's words, or "" for an unknown key.
func wanted(t reflect.Type, key string) string {
	for part := range strings.SplitSeq(key, ".") {
		if t = inner(t, part); t == nil {
			return ""
		}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Duration]():
		return `a length of time in quotes, such as "20m"`
	case t == reflect.TypeFor[Retention]():
		return `a length of time in quotes, such as "90d"`
	case kind == reflect.String:
		return `text in "quotes"`
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Int || kind == reflect.Int64:
		return "a whole number, without quotes"
	case kind == reflect.Float64:
		return "a number, without quotes"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.String:
		return `a list of text, such as ["one", "two"]`
	case kind == reflect.Map && t.Elem().Kind() == reflect.String:
		return `a table of text, such as { name = "value" }`
	case kind == reflect.Map:
		return "made of named sections, such as [" + key + ".NAME]"
	case kind == reflect.Struct:
		return "a section, [" + key + "], with its own keys below it"
	}
	return ""
}

func inner(t reflect.Type, name string) reflect.Type {
	switch t.Kind() {
	case reflect.Map:
		return t.Elem()
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if field.Tag.Get("toml") == name {
				return field.Type
			}
		}
	}
	return nil
}
