package access

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"earshot/internal/config"
)

// A Role is what a person may do.
type Role string

// The roles, from least to most.
const (
	Member   Role = "member"
	Approver Role = "approver"
	Owner    Role = "owner"
)

// A Person is someone whose words count.
type Person struct {
	Name string
	Role Role
}

// Approves reports whether the person may answer approvals.
func (p Person) Approves() bool { return p.Role == Approver || p.Role == Owner }

// A Directory says who is behind a handle on a channel. Nobody counts unless
// configuration lists them.
type Directory struct {
	config *config.Live
	latest atomic.Pointer[roster]
}

// A roster is the people of one configuration.
type roster struct {
	from     *config.Config
	byHandle map[string]Person
	byName   map[string]Person
	owner    Person
}

// NewDirectory follows [people] and each channel's trusted list.
func NewDirectory(cfg *config.Live) *Directory { return &Directory{config: cfg} }

func (d *Directory) now() *roster {
	cfg, latest := d.config.Now(), d.latest.Load()
	if latest == nil || latest.from != cfg {
		latest = newRoster(cfg)
		d.latest.Store(latest)
	}
	return latest
}

func newRoster(cfg *config.Config) *roster {
	d := &roster{from: cfg, byHandle: map[string]Person{}, byName: map[string]Person{}}
	for source, handles := range cfg.Trusted {
		for _, handle := range handles {
			d.byHandle[Handle(source, handle)] = Person{Handle(source, handle), Member}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.People)) {
		entry := cfg.People[name]
		person := Person{name, Role(entry.Role)}
		d.byName[name] = person
		if person.Role == Owner && d.owner.Name == "" {
			d.owner = person
		}
		for source, handle := range entry.Handles {
			d.byHandle[Handle(source, handle)] = person
		}
	}
	if d.owner.Name == "" {
		d.owner = Person{"owner", Owner}
	}
	return d
}

// Handle is the one form of a sender's name on a channel.
func Handle(source, handle string) string {
	// Only ASCII is folded: the Kelvin sign must not pass for a K.
	return source + ":" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimPrefix(handle, "@"))
}

// Find returns the person with this handle, if they count.
func (d *Directory) Find(source, handle string) (Person, bool) {
	person, ok := d.now().byHandle[Handle(source, handle)]
	return person, ok
}

// Named returns the person with this name under [people], or else a member.
func (d *Directory) Named(name string) Person {
	if person, ok := d.now().byName[name]; ok {
		return person
	}
	return Person{name, Member}
}

// Owner is who holds the owner's token: the first owner under [people] by name,
// or else "owner".
func (d *Directory) Owner() Person { return d.now().owner }
