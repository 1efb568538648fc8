package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// A Rule is one entry of a credential's allow or ask list.
type Rule struct {
	// Method is in capitals, or "*" for any.
	Method string
	// Segments are the decoded parts of the path. Each has at most one "*",
	// except that the last may be "**".
	Segments []string
}

// ParseRule reads a rule such as "GET /v1/charges/*".
func ParseRule(text string) (Rule, error) {
	fields := strings.Fields(text)
	if len(fields) != 2 || !strings.HasPrefix(fields[1], "/") {
		return Rule{}, errors.New(`write a method and a path, such as "GET /v1/charges/*"`)
	}
	rule := Rule{Method: strings.ToUpper(fields[0]), Segments: strings.Split(fields[1][1:], "/")}
	methods := []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "*"}
	if !slices.Contains(methods, rule.Method) {
		return Rule{}, errors.New("the method must be one of: " + strings.Join(methods, ", "))
	}
	for i, raw := range rule.Segments {
		last := i == len(rule.Segments)-1
		segment, err := url.PathUnescape(raw)
		switch {
		case strings.ContainsAny(raw, "?#"):
			return Rule{}, errors.New("rules match the path only; leave out the query")
		case err != nil || segment == "." || segment == ".." || segment == "" && !last:
			return Rule{}, errors.New(`the path must not have "//", ".", ".." or a stray "%"`)
		case strings.Count(segment, "*") > 1 && (segment != "**" || !last):
			return Rule{}, errors.New(`a part of the path takes one "*", and "**" goes at the end`)
		}
		rule.Segments[i] = segment
	}
	return rule, nil
}
