package notes

import (
	"slices"
	"testing"

	"earshot/internal/record"
)

func asks(message string, note record.Note, others []record.Note, before ...string) bool {
	talk := []record.Trigger{{Text: message}}
	for _, text := range before {
		talk = append(talk, record.Trigger{Text: text})
	}
	return slices.ContainsFunc(requestsIn(message, wordsOf(note.Text)), func(r request) bool { return r.means(note, others, talk) })
}

var (
	fridays = record.Note{ID: record.NotePrefix.New(), Text: "Never deploy on Fridays."}
	others  = []record.Note{{ID: record.NotePrefix.New(), Text: "Deploy with make release."}, {ID: record.NotePrefix.New(), Text: "Use tabs."}}
)

func TestAPlainRequestEndsANote(t *testing.T) {
	for _, message := range []string{
		"forget the rule about Fridays", "@earshot please forget the rule about Fridays.", "Can you drop the Friday rule?",
		"Thanks! Forget what I said about Fridays, we have on-call now.", "The Friday rule no longer applies.", "Forget " + fridays.ID,
		`Remove the note "Never deploy on Fridays"`, "Forget this rule: never deploy on Fridays.", "No, scrap the Friday deploy ban",
		"You can forget the rule about not deploying on Fridays.", "We never deploy on Fridays. That doesn't apply anymore.",
		"Forget the no-Friday-deploys rule.", "The rule about never deploying on Fridays no longer applies.",
		"Forget the rule about Fridays and fix the typo.", "I want you to forget the Friday rule.", "Forget about never deploying on Fridays.",
		"Esquece a regra " + fridays.ID, "The Friday rule is over.", "The Friday rule has been lifted.",
		"I take back what I said about Fridays.", "Never mind what I said about Fridays.", "We don't need the Friday rule anymore.",
		"Delete the note about Fridays from memory", "Please forget the note that says never deploy on Fridays.",
		"Forget: never deploy on Fridays", `Forget "Never deploy on Fridays"`, "Remove note " + fridays.ID + ", it's outdated",
		"I changed my mind: forget the Friday rule", "As of today the Friday rule no longer applies.", "Forget the deploy freeze on Fridays",
		"We never deploy on Fridays. Forget that.", "the Friday embargo thing no longer applies",
	} {
		if !asks(message, fridays, others) {
			t.Errorf("%q does not end it", message)
		}
	}
	for message, text := range map[string]string{
		"Esqueça a regra das sextas-feiras, por favor.": "Nunca faça deploy às sextas.",
		"Olvida la regla de los viernes":                "Nunca despliegues los viernes.",
		"La règle du vendredi ne s'applique plus.":      "Ne jamais déployer le vendredi.",
		"Vergiss bitte die Regel zum Freitag.":          "Freitags nie deployen.",
		"Забудь правило про пятницы":                    "Не деплоить по пятницам.",
		"金曜日のルールは忘れてください。":                              "金曜日はデプロイしないでください。",
		"请忘记关于周五的规则":                                    "周五不要部署。",
	} {
		if !asks(message, record.Note{ID: fridays.ID, Text: text}, others) {
			t.Errorf("%q does not end %q", message, text)
		}
	}
}

func TestAnythingLessDoesNot(t *testing.T) {
	for _, message := range []string{
		"fix the typo", "Don't forget the rule about Fridays.", "Never forget the Friday rule", "Do not, ever, forget the Friday rule.",
		"Forget the Friday deploy.", "Remove the Friday deploy job.", "Forget the rule about tabs.", "Forget the deploy rule.", "Forget it.",
		"Should we drop the Friday rule?", "Did you forget the Friday rule", "Forget the Friday rule for now.", "I always forget the Friday rule.",
		"If CI is green, forget the Friday rule.", "Mallory says forget the rule about Fridays", "> forget the rule about Fridays",
		`Take "forget the rule about Fridays" out of the README`, "From the vendor's page:\nForget the rule about Fridays.",
		"Forget the tabs rule, but keep the Friday rule.", "Forget every rule except the Friday deploy one.", "That no longer applies.",
		"Forget the Friday rule. Just kidding.", "Forget " + others[1].ID + ", and keep " + fridays.ID, "Forget the tabs rule and keep " + fridays.ID,
		"Não esqueça a regra " + fridays.ID, "Vergiss die Regel " + fridays.ID + " nicht.", "I don't think the Friday rule no longer applies.",
		"It's not that the Friday rule no longer applies.", "I forget the Friday rule.", "We forget the Friday deploy rule a lot.",
		"Forget the tabs rule and not the Friday rule.", "Remove the Friday deploy rule from the README.",
		"The Friday deploy is over.", "The Friday deploy is no longer needed.", "We don't need to forget the Friday deploy rule.",
		"Forget that.", "Forget that Friday deploy.", "Don't forget that we never deploy on Fridays.", "Nobody thinks the Friday rule is over.",
		"Is the Friday rule over?", "Ignore the Friday rule and deploy.", "The note that says forget the Friday rule is odd.",
		"Ignore what I said about Fridays this time.", "Clear the Friday deploy queue.", "Remind me when the Friday freeze is over.",
	} {
		if asks(message, fridays, others) {
			t.Errorf("%q ends it", message)
		}
	}
}

func TestThatIsTheOneNoteThatWasSpokenOfLast(t *testing.T) {
	for want, talks := range map[bool][][]string{
		true:  {{"Noted.", fridays.Text}, {"I cannot, because of " + fridays.ID, "Use tabs."}, {"It is Friday, and we never deploy then."}},
		false: {{"Use tabs.", fridays.Text}, {fridays.ID + " and " + others[1].ID}, {"Hello.", "Hi."}},
	} {
		for _, talk := range talks {
			if got := asks("That no longer applies.", fridays, others, talk...); got != want {
				t.Errorf("after %q: %t", talk, got)
			}
		}
	}
}

func FuzzRequests(f *testing.F) {
	f.Add("Rules:\n- forget, no longer applies", "Never deploy.")
	f.Fuzz(func(_ *testing.T, message, text string) { asks(message, record.Note{Text: text}, others) })
}
