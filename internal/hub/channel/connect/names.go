package connect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"earshot/internal/config"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

const maxSlug = 32

// Slug makes a name such as "zoe-okafor" from the first text that can be written in ASCII, or gives "".
// People choose these texts themselves, and in other scripts could spell what looks like someone else's name.
func Slug(texts ...string) string {
	for _, text := range texts {
		text = strings.Map(func(r rune) rune {
			if unicode.Is(unicode.Mn, r) || r == '\'' || r == '’' {
				return -1
			}
			return unicode.ToLower(r)
		}, norm.NFKD.String(text))
		slug := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }), "-")
		if slug != "" && !strings.ContainsFunc(slug, func(r rune) bool { return r > unicode.MaxASCII }) {
			return strings.TrimRight(record.Head(slug, maxSlug), "-")
		}
	}
	return ""
}

// Unused returns name, with a number if that is taken.
func Unused(name string, taken func(string) bool) string {
	unused := name
	for n := 2; taken(unused); n++ {
		unused = fmt.Sprintf("%s-%d", name, n)
	}
	return unused
}

// reserved are the names under which Earshot itself, or the holder of its token, appears.
var reserved = []string{"owner", "earshot", "router", "worker", "api", "schedule"}

// personNamed finds a name under [people] whatever its case.
func personNamed(cfg *config.Config, name string) (string, bool) {
	if _, ok := cfg.People[name]; ok {
		return name, true
	}
	for has := range cfg.People {
		if strings.EqualFold(has, name) {
			return has, true
		}
	}
	return "", false
}

var typedName = lazy.Regexp(`^[\pL\pN][\pL\pN._-]{0,63}$`)

// nameAsGiven checks the NAME of NAME=WHO, by which the user may join a handle to someone who is there.
func nameAsGiven(cfg *config.Config, source, name, handle string, others []Choice) (string, error) {
	if slices.ContainsFunc(others, func(c Choice) bool { return strings.EqualFold(c.As, name) && c.Handle != handle }) {
		return "", fmt.Errorf("%q is given to two people; give each a name of their own", name)
	}
	person, there := personNamed(cfg, name)
	switch has := strings.TrimPrefix(cfg.People[person].Handles[source], "@"); {
	case has != "" && !strings.EqualFold(has, handle):
		return "", fmt.Errorf("people.%s has %s = %q already; choose another name, or change it there", person, source, has)
	case there:
		return person, nil
	case !typedName().MatchString(name):
		return "", fmt.Errorf("%.70q cannot be a person's name; use up to 64 letters, digits, dots and dashes", name)
	}
	return name, nil
}

// Name gives those chosen their names under [people]. A likeness of names proves nothing, and a
// person there may hold a role and private Threads, so only the user's word joins the two.
func (d Dialog) Name(cfg *config.Config, source string, chosen []Choice) error {
	given := func(name string) bool {
		return slices.ContainsFunc(chosen, func(c Choice) bool { return strings.EqualFold(c.As, name) })
	}
	taken := func(name string) bool {
		_, there := personNamed(cfg, name)
		_, place := cfg.Places[name]
		return there || place || given(name) || slices.Contains(reserved, name)
	}
	for i, choice := range chosen {
		if choice.As != "" || choice.Name == "" {
			continue
		}
		chosen[i].As = Unused(choice.Name, taken)
		like := namesake(cfg, source, choice.Name)
		if like == "" || given(like) {
			continue
		}
		if d.Ask == nil || len(d.Trust) > 0 {
			d.Say("%s is kept apart from people.%s. If they are one person, move the key %s there from people.%s, and take that out.",
				choice.Handle, like, source, chosen[i].As)
			continue
		}
		answer, err := d.Ask(fmt.Sprintf("Is %s, %q, the %s that is people.%s? [y/N] ",
			choice.Handle, record.Line(choice.About, 60), cfg.People[like].Role, record.Line(like, 60)))
		if err != nil {
			return err
		}
		if answer == "y" || answer == "yes" {
			chosen[i].As = like
		}
	}
	return nil
}

// namesake returns the person, with no handle on the channel yet, who has this name or its first part.
func namesake(cfg *config.Config, source, name string) string {
	first, _, _ := strings.Cut(name, "-")
	for _, wanted := range []string{name, first} {
		for _, person := range slices.Sorted(maps.Keys(cfg.People)) {
			if Slug(person) == wanted && cfg.People[person].Handles[source] == "" {
				return person
			}
		}
	}
	return ""
}
