package approvals

import (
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
