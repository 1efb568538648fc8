package config

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"earshot/internal/record"
)

// Place is a [places.NAME] section: somewhere that Earshot can speak without being asked there.
type Place struct {
	Person      string `toml:"person"`
	Description string `toml:"description"`
	// Target is where its one channel key, or its person, leads.
	Target Target `toml:"-"`
	// targets is what the file says of that, by channel.
	targets map[string]string
}

// A Target is what a channel makes of a place's value.
type Target struct {
	// To is the address. Its Channel is filled in for the channel.
	To record.Address
	// Name is the value as people may say it: a channel's ID, a mail address, "acme/app#12".
	Name string
	// Key is that of the channel's Thread for it, and begins the keys of the Threads that posts open.
	Key string
	// Direct says that it reaches the one person whose handle is Name.
	Direct bool
	// Running says that all posts join one general conversation.
	Running bool
	// Public says that it is an issue or a pull request, which people outside the team may read.
	Public bool
	// PrivateIf is the key of a channel's cursor that is set while Key is a private room.
	PrivateIf string
}

const (
	maxPlaces      = 100
	maxDescription = 200
)

func (p *Place) Check(c *Checker) {
	if !plainName.MatchString(c.name) || Spelling(c.name) == "" || record.ThreadPrefix.Names(c.name) {
		c.Fail("", "needs another name: %s", plainNameRule)
	}
	if len(c.config.Places) > maxPlaces && c.name == slices.Max(slices.Collect(maps.Keys(c.config.Places))) {
		c.Fail("", "is one too many: there can be %d places", maxPlaces)
	}
	if len(p.Description) > maxDescription {
		c.Fail("description", "is over %d bytes; a few words are enough", maxDescription)
	}
	if _, taken := c.config.People[c.name]; taken && p.Person != c.name {
		c.Fail("", "has the name of people.%s, which already leads to that person; choose another", c.name)
	}
	person, listed := c.config.People[p.Person]
	switch {
	case (p.Person == "") == (len(p.targets) == 0):
		c.Fail("", "needs exactly one of: %s", strings.Join(append(c.placeKeys(), "person"), ", "))
	case p.Person == "":
		p.Target = c.target(p.targets)
	case !listed:
		c.Fail("person", "is %q, but there is no [people.%[1]s]", p.Person)
	case !person.direct.Direct:
		c.Fail("person", "is %q, %s", p.Person, unreachable)
	default:
		p.Target = person.direct
	}
}

const unreachable = "who cannot be reached in private; give them a handle on a channel that is set up and has direct messages or mail"

func (c *Checker) placeKeys() (keys []string) {
	for _, channel := range c.schema.Channels {
		if channel.Target != nil {
			keys = append(keys, channel.Name)
		}
	}
	return keys
}

// target resolves the one channel key of a section.
func (c *Checker) target(values map[string]string) Target {
	named := slices.DeleteFunc(slices.Clone(c.schema.Channels), func(channel Channel) bool { return values[channel.Name] == "" })
	if len(named) > 1 {
		c.Fail(named[0].Name, "cannot be set together with %s; keep one of them", named[1].Name)
		return Target{}
	}
	target, err := named[0].Locate(c.config, values[named[0].Name])
	if err != nil {
		c.Fail(named[0].Name, "%v", err)
	}
	return target
}

// directTarget returns the first way to reach a person in private, if there is one.
func (c *Checker) directTarget(p Person) Target {
	for _, channel := range c.schema.Channels {
		if target, err := channel.Locate(c.config, p.Handles[channel.Name]); err == nil && target.Direct {
			return target
		}
	}
	return Target{}
}

// placeProblem corrects the spelling of a place's name, if one is given, or says what is wrong with it.
func (c *Config) placeProblem(name *string) string {
	if *name == "" {
		return ""
	}
	if found := c.PlaceNamed(*name); found != "" {
		*name = found
		return ""
	}
	if _, listed := c.People[*name]; listed {
		return "names " + *name + ", " + unreachable
	}
	return `names "` + record.Line(*name, 60) + `", which is not under [places] or [people]`
}

// checkPlace checks a key that names a place.
func (c *Checker) checkPlace(key string, name *string) {
	if problem := c.config.placeProblem(name); problem != "" {
		c.Fail(key, "%s", problem)
	}
}

// schedulePlace begins the name of the place that a schedule has by a channel key of its own.
const schedulePlace = "schedules."

// Place returns the place, or the person, with exactly this name.
func (c *Config) Place(name string) (Place, bool) {
	if place, ok := c.Places[name]; ok {
		return place, true
	}
	target := c.People[name].direct
	if schedule, ok := strings.CutPrefix(name, schedulePlace); ok && !target.Direct {
		target = c.Schedules[schedule].own
	}
	return Place{Target: target}, target.To.Channel != ""
}

// PlaceNames lists the places, and then the people who can be reached in private.
func (c *Config) PlaceNames() []string {
	names := slices.Sorted(maps.Keys(c.Places))
	for _, name := range slices.Sorted(maps.Keys(c.People)) {
		if c.People[name].direct.Direct && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// PlaceNamed returns the one name that a text can stand for, such as "standup" for "the #Stand-up channel", or "".
func (c *Config) PlaceNamed(text string) string {
	names := c.PlaceNames()
	if slices.Contains(names, text) {
		return text
	}
	bare := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), " channel")
	for _, prefix := range []string{"the ", "places.", "people.", "place:", "person:"} {
		bare = strings.TrimPrefix(bare, prefix)
	}
	for _, wanted := range []string{Spelling(text), Spelling(bare)} {
		alike := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return wanted == "" || Spelling(name) != wanted })
		if len(alike) == 1 {
			return alike[0]
		}
	}
	for _, name := range names {
		if place, _ := c.Place(name); bare != "" && strings.EqualFold(strings.Trim(bare, "<#@>"), place.Target.Name) {
			return name
		}
	}
	return ""
}

// Spelling is what counts of a place's name: its letters and digits, in lower case.
func Spelling(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// Notify is the [notify] section: the places that hear what needs a person.
type Notify struct {
	Alerts    string `toml:"alerts"`
	Approvals string `toml:"approvals"`
}

func (n *Notify) Check(c *Checker) {
	check := func(key string, name *string) {
		c.checkPlace(key, name)
		if place, _ := c.config.Place(*name); place.Target.Public {
			c.Fail(key, "names %s, which people outside the team may read; choose a chat channel, a mail address or a person", *name)
		}
	}
	check("alerts", &n.Alerts)
	check("approvals", &n.Approvals)
}
