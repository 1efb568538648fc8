package config

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// A Schema is what a file may name beyond this package's own keys.
type Schema struct {
	Channels []Channel
	// Formats are the values of a provider's format. Nil takes any.
	Formats []string
}

// decode reads the text twice. The first pass, into a struct with every key,
// finds the mistakes and the channels' values; the second fills in the rest.
func (s Schema) decode(path string, text []byte) (*Config, error) {
	file := reflect.New(s.fileType()).Elem()
	if err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(file.Addr().Interface()); err != nil {
		return nil, explain(file.Type(), path, text, err)
	}
	config := &Config{Path: path, Channels: map[string]Section{}, Trusted: map[string][]string{}, PushBranches: map[string][]string{}}
	if err := toml.Unmarshal(text, config); err != nil {
		return nil, explain(file.Type(), path, text, err)
	}
	for i, channel := range s.Channels {
		config.Channels[channel.Name] = file.FieldByName(fieldName(i)).Addr().Interface().(Section)
	}
	for name, person := range config.People {
		person.Handles = s.channelKeys(file.FieldByName("People"), name)
		config.People[name] = person
	}
	for name, place := range config.Places {
		place.targets = s.channelKeys(file.FieldByName("Places"), name)
		config.Places[name] = place
	}
	for name, schedule := range config.Schedules {
		schedule.targets = s.channelKeys(file.FieldByName("Schedules"), name)
		config.Schedules[name] = schedule
	}
	return config, nil
}

// fileType is [Config] as it is written: with a section for each channel, and
// the channels' keys in each person, place and schedule.
func (s Schema) fileType() reflect.Type {
	var sections, handles, targets, fields []reflect.StructField
	text := reflect.TypeFor[string]()
	for i, channel := range s.Channels {
		field := reflect.StructField{Name: fieldName(i), Type: text, Tag: reflect.StructTag(`toml:"` + channel.Name + `"`)}
		handles = append(handles, field)
		if channel.Target != nil {
			targets = append(targets, field)
		}
		field.Type = reflect.TypeOf(channel.Section).Elem()
		sections = append(sections, field)
	}
	for field := range reflect.TypeFor[Config]().Fields() {
		switch field.Name {
		case "Channels":
			fields = append(fields, sections...)
		case "People":
			field.Type = reflect.MapOf(text, withFields[Person](handles))
		case "Places":
			field.Type = reflect.MapOf(text, withFields[Place](targets))
		case "Schedules":
			field.Type = reflect.MapOf(text, withFields[Schedule](targets))
		}
		fields = append(fields, field)
	}
	return reflect.StructOf(fields)
}

func withFields[T any](more []reflect.StructField) reflect.Type {
	return reflect.StructOf(slices.Concat(reflect.VisibleFields(reflect.TypeFor[T]()), more))
}

func fieldName(channel int) string { return fmt.Sprint("Channel", channel) }

// channelKeys returns what one person, place or schedule of a decoded file sets, by channel.
func (s Schema) channelKeys(table reflect.Value, name string) map[string]string {
	entry, values := table.MapIndex(reflect.ValueOf(name)), map[string]string{}
	for i, channel := range s.Channels {
		if value := entry.FieldByName(fieldName(i)); value.IsValid() && !value.IsZero() {
			values[channel.Name] = value.String()
		}
	}
	return values
}
