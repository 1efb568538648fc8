package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"earshot/internal/config"
)

// A Verdict is what the rules say of a request. A higher one permits more.
type Verdict int

// The verdicts.
const (
	Deny Verdict = iota
	Ask
	Allow
)

// Rules are a credential's allow and ask lists.
type Rules struct {
	allow, ask []config.Rule
	// split has the same rules for a server that takes an encoded slash for a slash.
	split *Rules
}

// NewRules reads rules whose paths start after base, or repeat it.
func NewRules(base Path, allow, ask []string) (*Rules, error) {
	var rules Rules
	for list, texts := range map[*[]config.Rule][]string{&rules.allow: allow, &rules.ask: ask} {
		for _, text := range texts {
			rule, err := config.ParseRule(text)
			if err != nil {
				return nil, fmt.Errorf("rule %q: %w", text, err)
			}
			if rest, ok := Path(rule.Segments).Under(base); ok {
				rule.Segments = rest
			}
			*list = append(*list, rule)
		}
	}
	rules.split = &Rules{allow: splitRules(rules.allow), ask: splitRules(rules.ask)}
	return &rules, nil
}

func splitRules(rules []config.Rule) (split []config.Rule) {
	for _, rule := range rules {
		split = append(split, config.Rule{Method: rule.Method, Segments: Path(rule.Segments).split()})
	}
	return split
}

// Decide judges a path that starts after the base. An encoded slash is part of a
// segment to some servers and divides two to others, so the stricter reading holds.
func (r *Rules) Decide(method string, path Path) Verdict {
	verdict := r.decide(method, path)
	if slices.ContainsFunc(path, func(segment string) bool { return strings.Contains(segment, "/") }) {
		return min(verdict, r.split.decide(method, path.split()))
	}
	return verdict
}

// decide lets ask win where both lists match, unless the allow rule is a narrower
// exception within the ask rule.
func (r *Rules) decide(method string, path Path) Verdict {
	if method == http.MethodTrace || method == http.MethodConnect || method != strings.ToUpper(method) {
		return Deny
	}
	verdict := Deny
	if slices.ContainsFunc(r.allow, func(allow config.Rule) bool { return matches(allow, method, path) }) {
		verdict = Allow
	}
	for _, ask := range r.ask {
		// Many servers ignore case and a final slash, so neither escapes an ask rule.
		hit := matches(ask, method, path) ||
			verdict == Allow && matches(config.Rule{Method: ask.Method, Segments: loose(ask.Segments)}, method, loose(path))
		if hit && !r.excepted(ask, method, path) {
			return Ask
		}
	}
	return verdict
}

func (r *Rules) excepted(ask config.Rule, method string, path Path) bool {
	return slices.ContainsFunc(r.allow, func(allow config.Rule) bool {
		return matches(allow, method, path) && covers(ask, allow) && !covers(allow, ask)
	})
}

// covers reports whether wide matches all that narrow does.
func covers(wide, narrow config.Rule) bool {
	open := func(r config.Rule) bool { return r.Segments[len(r.Segments)-1] == "**" }
	if open(narrow) && (!open(wide) || len(wide.Segments) > len(narrow.Segments)) {
		return false
	}
	return matches(wide, narrow.Method, narrow.Segments)
}

func loose(path Path) Path {
	var folded Path
	for _, segment := range path.trimmed() {
		folded = append(folded, strings.ToLower(strings.TrimRight(norm.NFKC.String(segment), ". ")))
	}
	return folded
}

func matches(rule config.Rule, method string, path Path) bool {
	if rule.Method != "*" && rule.Method != method && (rule.Method != http.MethodGet || method != http.MethodHead) {
		return false
	}
	for i, pattern := range rule.Segments {
		if pattern == "**" {
			return true
		}
		if i == len(path) || !matchesSegment(pattern, path[i]) {
			return false
		}
	}
	return len(path) == len(rule.Segments)
}

func matchesSegment(pattern, segment string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == segment
	}
	rest, hasPrefix := strings.CutPrefix(segment, prefix)
	return hasPrefix && strings.HasSuffix(rest, suffix) && segment != ""
}
