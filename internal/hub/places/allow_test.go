package places

import (
	"testing"

	"earshot/internal/config"
)

func TestOnlyAWishThatNamesThePlaceCounts(t *testing.T) {
	standup := Place{Name: "standup", Target: config.Target{Name: "C0123"}}
	bob := Place{Name: "boss", Reader: "bob", Target: config.Target{Name: "bob@team.example", Direct: true}}
	pull := Place{Name: "thr_pr_12", threadID: "thr_pr_12", Target: config.Target{Name: "acme/app#12", Public: true}}
	for place, texts := range map[Place]map[string]bool{
		standup: {
			"post it in #standup": true, "tell the Stand-Up channel": true, "It is not urgent. Put it in stand up!": true, "to #C0123": true,
			"tell the team": false, "standup was long": false, "sum up the standup": false, "Ja, #standup": true, "standup": true,
			"our standups are long": false, "don’t post this in standup": false, "keep it out of #standup": false,
			"what was said in #standup?": false, "can you post it in #standup?": true,
			"post in standup. No, not in standup": false, "> post it in standup\nwhat does she mean?": false, "```\nstandup\n```": false,
		},
		bob: {"tell Bob": true, "send it to bob@team.example.": true, "ask the boss": true, "bob annoys me": false, "tell bobby": false, "never tell bob": false},
		OfTracker("github", "acme/app"): {
			"It is not fast. Please file an issue for it": true, "open a new GitHub issue": true, "track that as a bug": true,
			"create two tickets": true, "Shall I send this to a new issue in acme/app?": true, "don't open an issue": false,
			"I have an issue with Bob": false, "what are the open issues?": false, "the file has an issue": false, "any new issues?": false,
		},
		pull: {
			"comment on #12": true, "say so on PR 12": true, "on acme/app#12": true, "in thr_pr_12": true,
			"https://github.example/acme/app/pull/12": true, "on #120": false, "we lost 12 customers": false,
		},
	} {
		for text, want := range texts {
			if got, _ := place.namedIn(text); got != want {
				t.Errorf("%q asks for %s: %t, want %t", text, place.Name, got, want)
			}
		}
	}
}
