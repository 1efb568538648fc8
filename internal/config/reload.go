package config

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
)

// Where returns the file and the line of the first of these dotted keys that is written in it.
func (c *Config) Where(keys ...string) string {
	for _, key := range keys {
		if line := c.Lines[key]; line > 0 {
			return fmt.Sprintf("%s, line %d", c.Path, line)
		}
	}
	return c.Path
}

// Changed returns the sections that differ in another configuration, such as "gate" and "people.sam", in order.
func (c *Config) Changed(other *Config) (sections []string) {
	ours, theirs := c.sections(), other.sections()
	for name, section := range ours {
		if !reflect.DeepEqual(section, theirs[name]) {
			sections = append(sections, name)
		}
	}
	for name := range theirs {
		if ours[name] == nil {
			sections = append(sections, name)
		}
	}
	slices.Sort(sections)
	return sections
}

func (c *Config) sections() map[string]any {
	all := map[string]any{}
	for name, section := range c.Channels {
		all[name] = section
	}
	for field, value := range reflect.ValueOf(*c).Fields() {
		switch table := field.Tag.Get("toml"); {
		case table == "-":
		case value.Kind() == reflect.Map:
			for name, entry := range value.Seq2() {
				all[table+"."+name.String()] = entry.Interface()
			}
		default:
			all[table] = value.Interface()
		}
	}
	return all
}

// Keeping returns a copy of c in which some top-level tables are those of an earlier configuration.
func (c *Config) Keeping(earlier *Config, tables []string) *Config {
	kept := *c
	for field, value := range reflect.ValueOf(&kept).Elem().Fields() {
		if slices.Contains(tables, field.Tag.Get("toml")) {
			value.Set(reflect.ValueOf(*earlier).FieldByIndex(field.Index))
		}
	}
	return &kept
}

// Under reports whether a section is, or is under, one of these top-level tables.
func Under(section string, tables []string) bool {
	table, _, _ := strings.Cut(section, ".")
	return slices.Contains(tables, table)
}

// SameFile reports whether two absolute paths lead to one file, which need not exist if they are the same.
func SameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
