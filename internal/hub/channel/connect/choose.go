package connect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"earshot/internal/config"
	"earshot/internal/record"
)

// MaxOffered is the most people that are listed, or taken in one run.
const MaxOffered = 500

// A Candidate is someone that the service knows.
type Candidate struct {
	Handle string
	// Name is a [Slug] of what they call themselves, and About is any text. Both may be empty.
	Name, About string
	// Aside says that they are not offered, as a bot is not. Only their handle chooses them.
	Aside bool
}

// A Choice is someone to trust.
type Choice struct {
	Candidate
	// As is their name under [people], if they are to have one.
	As string
}

// An Offer is the people of one channel.
type Offer struct {
	Source string
	// Who describes them, such as "the members of Acme".
	Who        string
	Candidates []Candidate
	// Unlisted, if set, is why there are no Candidates. Then any word for which AsHandle gives a handle is taken.
	Unlisted error
	AsHandle func(word string) string
	// Counting has the handles that are trusted already.
	Counting []string
}

func (o Offer) counts(handle string) bool {
	return record.HasName(o.Counting, handle)
}

func (o Offer) offered() []Candidate {
	return slices.DeleteFunc(slices.Clone(o.Candidates), func(c Candidate) bool { return c.Aside || o.counts(c.Handle) })
}

// Choose returns those whom the user wants to trust. With no flag and no terminal, that is nobody.
func (d Dialog) Choose(cfg *config.Config, o Offer) ([]Choice, error) {
	if o.Unlisted != nil {
		d.Say("Could not list %s, so none is offered: %v", o.Who, o.Unlisted)
	}
	if len(d.Trust) > 0 {
		chosen, err := o.pick(cfg, words(strings.Join(d.Trust, ",")))
		if err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
		return chosen, nil
	}
	offered := o.offered()
	if len(offered) == 0 {
		return nil, nil
	}
	offered = d.list(o.Who, offered)
	if d.Ask == nil {
		d.Say("None of them was added. To trust them, run this again with --trust all, or name some: --trust %s", offered[0].Handle)
		d.Say("--trust NAME=%s puts that one under [people] as NAME, who may be there already.", offered[0].Handle)
		return nil, nil
	}
	for {
		answer, err := d.Ask(`Who may give Earshot work? Type numbers such as "1 3-5", or "all", or Enter for nobody: `)
		if err != nil {
			return nil, err
		}
		chosen, err := o.pick(cfg, byNumber(words(answer), offered))
		if err == nil {
			return chosen, nil
		}
		d.Say("Try again: %v.", err)
	}
}

// list returns those that it showed.
func (d Dialog) list(who string, offered []Candidate) []Candidate {
	shown := offered[:min(len(offered), MaxOffered)]
	d.Say("Of %s, these do not count yet:", who)
	for i, c := range shown {
		line := fmt.Sprintf("%4d  %-12s", i+1, c.Handle)
		if d.Ask == nil {
			line = fmt.Sprintf("  %-12s", c.Handle)
		}
		if c.Name != "" {
			line += fmt.Sprintf("  %-20s", c.Name)
		}
		if c.About != "" {
			line += fmt.Sprintf("  %q", record.Line(c.About, 60))
		}
		d.Say("%s", strings.TrimRight(line, " "))
	}
	if more := len(offered) - len(shown); more > 0 {
		d.Say("There are %d more, who can be named too.", more)
	}
	return shown
}

func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// byNumber puts handles in place of the numbers and ranges of a list that was shown.
func byNumber(given []string, shown []Candidate) (named []string) {
	for _, word := range given {
		from, to, isRange := strings.Cut(word, "-")
		if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if first < 1 || last < first || last > len(shown) {
			named = append(named, word)
			continue
		}
		for _, c := range shown[first-1 : last] {
			named = append(named, "@"+c.Handle)
		}
	}
	return named
}

// pick reads "all", "none", and people as WHO or NAME=WHO. An @ marks someone whose handle is one of those words.
func (o Offer) pick(cfg *config.Config, given []string) (chosen []Choice, err error) {
	add := func(choice Choice) {
		switch i := slices.IndexFunc(chosen, func(has Choice) bool { return has.Handle == choice.Handle }); {
		case i < 0:
			chosen = append(chosen, choice)
		case choice.As != "":
			chosen[i] = choice
		}
	}
	for _, word := range given {
		switch strings.ToLower(word) {
		case "none":
		case "all":
			offered := o.offered()
			for _, c := range offered[:min(len(offered), MaxOffered+1)] {
				add(Choice{Candidate: c})
			}
		default:
			choice, err := o.pickOne(cfg, word, chosen)
			if err != nil {
				return nil, err
			}
			if choice.As != "" || !o.counts(choice.Handle) {
				add(choice)
			}
		}
		if len(chosen) > MaxOffered {
			return nil, fmt.Errorf("that is more than %d people; name those who need Earshot", MaxOffered)
		}
	}
	return chosen, nil
}

func (o Offer) pickOne(cfg *config.Config, word string, others []Choice) (choice Choice, err error) {
	name, who, named := strings.Cut(word, "=")
	if !named {
		who = word
	}
	if choice.Candidate, err = o.find(strings.TrimPrefix(who, "@")); err != nil || !named {
		return choice, err
	}
	choice.As, err = nameAsGiven(cfg, o.Source, name, choice.Handle, others)
	return choice, err
}

func (o Offer) find(who string) (Candidate, error) {
	var named []Candidate
	for _, c := range o.Candidates {
		if strings.EqualFold(c.Handle, who) {
			return c, nil
		}
		if !c.Aside && c.Name != "" && strings.EqualFold(c.Name, who) {
			named = append(named, c)
		}
	}
	switch handle := o.AsHandle(who); {
	case len(named) == 1:
		return named[0], nil
	case len(named) > 1:
		return Candidate{}, fmt.Errorf("%q is the name of both %s and %s; give one of those", who, named[0].Handle, named[1].Handle)
	case handle != "" && (o.Unlisted != nil || o.counts(handle)):
		return Candidate{Handle: handle}, nil
	}
	return Candidate{}, fmt.Errorf("%.60q is not among %s; check the spelling, or add the handle to trusted under [%s] yourself",
		who, o.Who, o.Source)
}
