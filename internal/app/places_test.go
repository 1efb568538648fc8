package app

import (
	"strings"
	"testing"
)

const withPlaces = `[slack]
bot_token = "env:BOT"
app_token = "env:APP"
[github]
token = "env:GH"
[people.sam]
slack = "USAM"
[people.kim]
github = "kim-hub"
[places.stand-up]
slack = "C1"
[places.tracker]
github = "acme/app#12"
`

func TestAMistakeAboutAPlaceNamesItsLine(t *testing.T) {
	const rule = "[[gate.rules]]\nkind = 'webhook'\naction = 'wake'\n"
	const schedule = "[schedules.a]\ncron = '@daily'\ntext = 'Go.'\n"
	for text, want := range map[string]string{
		"[places.a]": "line 14: places.a needs exactly one of: github, gitlab, slack, mail, person",
		"[places.a]\nslack = 'C1'\nperson = 'sam'":                  "line 14: places.a needs exactly one of",
		"[places.a]\nslack = 'C1'\ngithub = 'a/b#1'":                "line 16: places.a.github cannot be set together with slack",
		"[places.a]\nslack = '#ops'":                                "line 15: places.a.slack must be a channel's ID",
		"[places.a]\nmail = 'ops@team.example'":                     "line 15: places.a.mail needs the [mail] section",
		"[places.a]\ngitlab = 'a/b!1'":                              "line 15: places.a.gitlab needs a token",
		"[places.a]\nperson = 'eve'":                                "line 15: places.a.person is \"eve\", but there is no [people.eve]",
		"[places.a]\nperson = 'kim'":                                "line 15: places.a.person is \"kim\", who cannot be reached in private",
		"[places.sam]\nslack = 'C1'":                                "line 14: places.sam has the name of people.sam",
		"[hooks.a]\ntoken = 'env:T'\ndeliver_to = 'ops'":            `line 16: hooks.a.deliver_to names "ops", which is not under [places]`,
		rule + "deliver_to = 'sam'\n" + rule + "deliver_to = 'ops'": `line 21: gate.rules.deliver_to names "ops"`,
		"[[gate.rules]]\naction = 'tell'\ndeliver_to = 'sam'":       "has no use for deliver_to",
		schedule + "deliver_to = 'kim'":                             "line 17: schedules.a.deliver_to names kim, who cannot be reached",
		schedule + "deliver_to = 'sam'\nslack = 'C1'":               "line 17: schedules.a.deliver_to cannot be set together",
		"[notify]\nalerts = 'tracker'":                              "line 15: notify.alerts names tracker, which people outside the team may read",
	} {
		if _, err := Schema().Parse("c.toml", []byte(withPlaces+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAPlaceIsFoundByAnySensibleSpelling(t *testing.T) {
	cfg, err := Schema().Parse("c.toml", []byte(withPlaces))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"#stand-up": "stand-up", " Standup ": "stand-up", "the stand up channel": "stand-up", "places.stand-up": "stand-up", "<#C1>": "stand-up",
		"@Sam": "sam", "USAM": "sam", "acme/app#12": "tracker", "acme/app#1": "", "kim": "", "#": "", "stand": "",
	} {
		if got := cfg.PlaceNamed(text); got != want {
			t.Errorf("%q leads to %q, want %q", text, got, want)
		}
	}
}
