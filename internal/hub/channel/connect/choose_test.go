package connect

import (
	"fmt"
	"strings"
	"testing"

	"earshot/internal/config"
)

func TestChoosingAmongMany(t *testing.T) {
	offer := Offer{AsHandle: func(string) string { return "" }, Candidates: []Candidate{
		{Handle: "all"}, {Handle: "1"}, {Handle: "UA", Name: "sam"}, {Handle: "UB", Name: "sam"}, {Handle: "UC", Name: "ua"},
	}}
	for i := range MaxOffered {
		offer.Candidates = append(offer.Candidates, Candidate{Handle: fmt.Sprint("U", i)})
	}
	for answer, want := range map[string]string{
		"":        "",
		"none":    "",
		"1":       "all",
		"@all @1": "all 1",
		"3-4, 3":  "UA UB",
		"ua":      "UA",
		"u499":    "U499",
		"501":     "is not among",
		"4-3":     "is not among",
		"sam":     "both UA and UB",
		"all":     "more than 500",
	} {
		var got []string
		answers := []string{answer, ""}
		chosen, err := Dialog{
			Say: func(format string, args ...any) {
				if strings.HasPrefix(format, "Try again") && strings.Contains(fmt.Sprint(args...), want) {
					got = append(got, want)
				}
			},
			Ask: func(string) (line string, _ error) {
				line, answers = answers[0], answers[1:]
				return line, nil
			},
		}.Choose(new(config.Config), offer)
		for _, choice := range chosen {
			got = append(got, choice.Handle)
		}
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", answer, got, err, want)
		}
	}
}
