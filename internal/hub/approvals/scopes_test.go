package approvals

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestOnlyTheOwnerAllowsAHostForGoodAndOnlyOnTheirOwnRunner(t *testing.T) {
	owner := access.Principal{Name: "owner", Scopes: []access.Scope{access.Own}}
	onBoth(t, func(d *fixture) {
		for _, c := range []struct {
			runner, token string
			who           access.Principal
			fix           string
		}{
			{"shared", "", sam, "ask the owner"},
			{"laptop", "laptop", owner, "hosts under [runner]"},
			{"local", "", owner, ""},
		} {
			d.write(func(tx *store.Tx) error {
				return errors.Join(
					tx.Exec(`INSERT INTO runners (name, connected, seen, info, token) VALUES ($1, TRUE, 0, '{}', $2)`, c.runner, c.token),
					mirror(tx, c.runner, link.Ask{Fingerprint: "f", Kind: link.AskHost, Line: "connect"}))
			})
			asked := d.questions(c.who)[0]
			if offered := slices.Contains(asked.Scopes, link.Always); offered != (c.fix == "") {
				d.Errorf("%s is offered %v on %s", c.who.Name, asked.Scopes, c.runner)
			}
			answered, err := d.answer(c.who, asked.ID, Verdict{Approve: true, Scope: link.Always})
			if c.fix == "" {
				if d.must(err); answered.Scope != link.Always {
					d.Errorf("the owner's answer is %+v", answered)
				}
				continue
			}
			if !errors.Is(err, record.ErrForbidden) || !strings.Contains(err.Error(), c.fix) || d.state(asked.ID) != Pending {
				d.Errorf("%s on %s: %v", c.who.Name, c.runner, err)
			}
			d.mustAnswer(asked.ID, Verdict{Approve: true, Scope: link.ForWorker})
		}
	})
}

func TestAPlainYesReachesAsFarAsTheQuestionSays(t *testing.T) {
	onBoth(t, func(d *fixture) {
		ask := func(kind link.AskKind, scope link.Scope, group string) string {
			d.write(func(tx *store.Tx) error {
				return mirror(tx, "laptop", link.Ask{Fingerprint: rand.Text(), Kind: kind, Scope: scope, Group: group, Line: "connect"})
			})
			questions := d.questions(sam)
			return questions[len(questions)-1].ID
		}
		for _, c := range []struct {
			kind        link.AskKind
			asked, want link.Scope
			verdict     Verdict
			later       State
		}{
			{link.AskHost, link.ForWorker, link.ForWorker, Verdict{}, Approved},
			{link.AskHost, link.ForWorker, link.Once, Verdict{Scope: link.Once}, Pending},
			{link.AskHost, link.ForWorker, link.Once, Verdict{Only: true}, Pending},
			{link.AskHost, "", link.Once, Verdict{}, Pending},
			{link.AskHost, link.Always, link.Once, Verdict{}, Pending},
			{link.AskCredential, link.ForWorker, link.Once, Verdict{}, Pending},
		} {
			host := rand.Text()
			id, later, other := ask(c.kind, c.asked, host), ask(c.kind, c.asked, host), ask(c.kind, c.asked, rand.Text())
			c.verdict.Approve = true
			for range 2 {
				if answered, err := d.answer(sam, id, c.verdict); err != nil || answered.Scope != c.want {
					d.Errorf("%+v: the scope is %q: %v", c, answered.Scope, err)
				}
			}
			if d.state(later) != c.later || d.state(other) != Pending {
				d.Errorf("%+v: a later request is %s, and one for another host %s", c, d.state(later), d.state(other))
			}
		}
	})
}
