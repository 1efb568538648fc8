package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/record"
)

// RecapSteps is how many of its latest steps an agent is shown after a spill.
const RecapSteps = 8

// A Section is one part of an opening.
type Section struct {
	Title string
	// Lines are in order of importance; those that do not fit are left out.
	Lines []string
	// More says how to find what was left out.
	More string
	// Text is used in place of Lines for one long text. It is cut with a pointer
	// to the record whose ID is Source.
	Text, Source string
	// Weight is the section's share when space is short; zero counts as one.
	Weight int
	// Needed keeps the section's share from going to the results of a turn that is under way.
	Needed bool
}

// Opening renders the first message of a conversation within so many tokens:
// the sections, then the agent's latest steps, oldest first, as plain text.
func Opening(sections []Section, latest []Step, tokens int) string {
	sections = filled(sections)
	forSteps := 0
	if len(latest) > 0 {
		forSteps = tokens / 2
	}
	var parts []string
	for i, share := range shares(sections, tokens-forSteps) {
		if part := sections[i].render(share); part != "" {
			parts, tokens = append(parts, part), tokens-Tokens(part)-2
		}
	}
	if len(latest) > 0 {
		parts = append(parts, recap(latest, tokens))
	}
	return strings.Join(parts, "\n\n")
}

func filled(sections []Section) []Section {
	return slices.DeleteFunc(slices.Clone(sections), func(s Section) bool { return len(s.Lines) == 0 && s.Text == "" })
}

// shares divides tokens by weight. What a short section leaves goes to the rest.
func shares(sections []Section, tokens int) []int {
	wants, order, weights := make([]int, len(sections)), make([]int, len(sections)), 0
	weight := func(i int) int { return max(sections[i].Weight, 1) }
	for i, s := range sections {
		wants[i], order[i], weights = Tokens(s.whole())+2, i, weights+weight(i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wants[a]*weight(b), wants[b]*weight(a)) })
	for _, i := range order {
		wants[i] = min(wants[i], tokens*weight(i)/weights)
		tokens, weights = tokens-wants[i], weights-weight(i)
	}
	return wants
}

func (s Section) heading() string { return "# " + s.Title + "\n" }

func (s Section) whole() string {
	if s.Text != "" {
		return s.heading() + "\n" + s.Text
	}
	return s.heading() + "\n- " + strings.Join(s.Lines, "\n- ")
}

func (s Section) render(tokens int) string {
	tokens -= 2
	text := s.whole()
	if Tokens(text) <= tokens {
		return text
	}
	if text = s.heading(); s.Text != "" {
		text += "\n" + Excerpt(s.Text, s.Source, tokens-Tokens(text)-1)
	} else {
		more := "\n- " + cmp.Or(s.More, "and more")
		for _, line := range s.Lines {
			if line = "\n- " + line; line != more && Tokens(text+line+more) <= tokens {
				text += line
			}
		}
		text += more
	}
	if Tokens(text) > tokens {
		return ""
	}
	return text
}

// recap gives the newest step most of the space, and the earlier ones a short entry each.
func recap(steps []Step, tokens int) string {
	const heading = "# Your latest steps\n\nEarlier ones have left this window. Recalling a step leads to the one before it.\n\n"
	const brief = 160
	tokens -= Tokens(heading)
	var parts []string
	for i, step := range slices.Backward(steps) {
		share := min(brief, tokens)
		if i == len(steps)-1 {
			share = max(tokens*2/3, share)
		}
		part := step.plain(share)
		if Tokens(part) > tokens {
			part = step.ID
		}
		if tokens -= Tokens(part) + 2; tokens < 0 {
			break
		}
		parts = append(parts, part)
	}
	slices.Reverse(parts)
	return heading + strings.Join(parts, "\n\n")
}

// plain writes a step with no provider block, within about so many tokens.
func (s Step) plain(tokens int) string {
	if s.Forgotten {
		return s.ID + " (forgotten)"
	}
	share := tokens / (2*len(s.Calls) + 3)
	lines := s.exchange(share*3/2, share/2)
	for _, call := range s.Calls {
		lines = append(lines, call.request(share))
	}
	// What the calls answered matters most, so it gets all that is left.
	share = (tokens - Tokens(strings.Join(lines, "\n"))) / max(len(s.Calls), 1)
	for _, call := range s.Calls {
		label := call.ID + " answered: "
		if room := share - Tokens(label) - 2; room > preview {
			lines = append(lines, label+Excerpt(call.Result, call.ID, room))
		} else {
			lines = append(lines, label+short(call.Result, room))
		}
	}
	return strings.Join(lines, "\n")
}

// exchange has a step's ID, and so many tokens of what it was shown and of what it said.
func (s Step) exchange(shown, said int) []string {
	lines := []string{s.ID}
	if s.Input != "" {
		events := strings.NewReplacer("# New\n", "", "\n>", " ").Replace(s.Input)
		lines = append(lines, "You were shown: "+short(events, shown))
	}
	if s.Answer.Text != "" {
		lines = append(lines, "You said: "+short(s.Answer.Text, said))
	}
	return lines
}

func (c Call) request(tokens int) string {
	return fmt.Sprintf("You called %s %s", record.Line(c.Request.Name, 64), short(c.Request.Arguments, tokens))
}

// short folds text to one line, and cuts between words so that no ID is halved.
func short(text string, tokens int) string {
	text = strings.Join(strings.Fields(record.Clip(text, max(tokens, 0)*8+1)), " ")
	if head := Head(text, tokens-2); head != text {
		return head[:strings.LastIndexAny(head, ` "`)+1] + "…"
	}
	return text
}
