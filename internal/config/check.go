package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"earshot/internal/lazy"
)

// A Checker collects the problems of a file, one section at a time.
type Checker struct {
	schema Schema
	config *Config
	// table is the section's dotted name, and name is its last part.
	table, name string
	problems    []error
}

// checkAll checks every field of config that is a [Section] or a map of them.
func (s Schema) checkAll(config *Config, text []byte) error {
	config.Lines = keyLines(text)
	c := &Checker{schema: s, config: config}
	check := func(value reflect.Value, table, name string) {
		if section, ok := value.Addr().Interface().(Section); ok {
			c.table, c.name = table, name
			section.Check(c)
		}
	}
	for field, value := range reflect.ValueOf(config).Elem().Fields() {
		if field.Name == "Channels" {
			for _, channel := range s.Channels {
				check(reflect.ValueOf(config.Channels[channel.Name]).Elem(), channel.Name, channel.Name)
			}
		}
		table := field.Tag.Get("toml")
		if table == "-" {
			continue
		}
		if value.Kind() != reflect.Map {
			check(value, table, table)
			continue
		}
		keys := value.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		for _, key := range keys {
			entry := reflect.New(value.Type().Elem()).Elem()
			entry.Set(value.MapIndex(key))
			check(entry, table+"."+key.String(), key.String())
			value.SetMapIndex(key, entry)
		}
	}
	return errors.Join(c.problems...)
}

// keyLines maps each dotted key and table to the line that first names it, and "gate.rules#2" to the second [[gate.rules]].
func keyLines(text []byte) map[string]int {
	lines, entries := map[string]int{}, map[string]int{}
	var parser unstable.Parser
	parser.Reset(text)
	var table []string
	line, counted := 1, 0
	for parser.NextExpression() {
		node := parser.Expression()
		var key []string
		if node.Kind == unstable.KeyValue {
			key = slices.Clone(table)
		}
		for parts := node.Key(); parts.Next(); {
			key = append(key, string(parts.Node().Data))
			at := int(parts.Node().Raw.Offset)
			line, counted = line+bytes.Count(text[counted:at], []byte("\n")), at
			if name := strings.Join(key, "."); lines[name] == 0 {
				lines[name] = line
			}
		}
		if node.Kind != unstable.KeyValue {
			table = key
		}
		if name := strings.Join(key, "."); node.Kind == unstable.ArrayTable {
			entries[name]++
			lines[fmt.Sprint(name, "#", entries[name])] = line
		} else if entry := entries[strings.Join(table, ".")]; entry > 0 {
			lines[fmt.Sprint(name, "#", entry)] = line
		}
	}
	return lines
}

var entryNumber = lazy.Regexp(`#\d+$`)

// Fail records a problem with one key of the section, or with the section
// itself if key is empty. A key such as "rules#2" names one table of a list, and "rules.task#2" a key in it.
func (c *Checker) Fail(key, format string, args ...any) {
	entry := strings.TrimSuffix(c.table+"."+key, ".")
	name := strings.TrimSuffix(entry, entryNumber().FindString(key))
	c.problems = append(c.problems, fmt.Errorf("%s: %s %s", c.config.Where(entry, name, c.table), name, fmt.Sprintf(format, args...)))
}

// oneOf checks that a key, if set, has one of the allowed values.
func (c *Checker) oneOf(key, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		c.Fail(key, "is %q; use one of: %s", value, strings.Join(allowed, ", "))
	}
}

// Reference checks that a key, if set, refers to a secret instead of holding it.
func (c *Checker) Reference(key string, value *string) {
	*value = c.absoluteFile(*value)
	for _, scheme := range []string{"env:", "file:", "vault:", "op://"} {
		if name, ok := strings.CutPrefix(*value, scheme); ok && name != "" {
			c.config.Secrets = append(c.config.Secrets, Secret{c.table, key, *value})
			return
		}
	}
	if *value != "" {
		c.Fail(key, "must be a reference, not the secret itself: env:NAME, file:PATH, vault:NAME or op://vault/item/field")
	}
}

// absoluteFile gives a file: reference an absolute path, and leaves any other text alone.
func (c *Checker) absoluteFile(value string) string {
	if path, ok := strings.CutPrefix(value, "file:"); ok {
		return "file:" + c.path(path)
	}
	return value
}

// atLeast gives an unset number its default, and checks a set one.
func (c *Checker) atLeast(key string, value *int, least, fallback int) {
	if *value == 0 {
		*value = fallback
	} else if *value < least {
		c.Fail(key, "is %d; it must be at least %d", *value, least)
	}
}

// path makes a path absolute: "~" is the home folder, and a relative path
// starts at the configuration file.
func (c *Checker) path(value string) string {
	if value == "" || filepath.IsAbs(value) {
		return value
	}
	if home, err := os.UserHomeDir(); err == nil && (value == "~" || strings.HasPrefix(value, "~/")) {
		return filepath.Join(home, value[1:])
	}
	absolute, err := filepath.Abs(filepath.Join(filepath.Dir(c.config.Path), value))
	if err != nil {
		c.Fail("", "has the path %q, which cannot be resolved: %v", value, err)
	}
	return absolute
}
