package console

import (
	"net/url"
	"slices"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/runners"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/secret"
)

// A Vault takes secrets, and gives no value back.
type Vault interface {
	Stored() ([]secret.Entry, error)
	Store(name, value string) error
}

// auditPages bounds how far one view reads on through an audit log.
const auditPages = 20

// runnerCredentials is what one runner says of its credentials.
type runnerCredentials struct {
	runners.Runner
	// Audit is newest first. Behind says that later records are yet to be read.
	Audit   []link.AuditRecord
	Behind  bool
	Hosts   []string
	Problem string
}

func credentialsPage(v *visit) (view, error) {
	var page struct {
		Runners []runnerCredentials
		// Local is set where values can be added.
		Local        bool
		Stored       []secret.Entry
		VaultProblem error
	}
	all, err := runners.List(v.r)
	for _, runner := range all {
		k := runnerCredentials{Runner: runner}
		if runner.Connected && v.who.May(access.Approve) {
			if err := k.load(v); err != nil {
				k.Problem = err.Error()
			}
		}
		page.Runners = append(page.Runners, k)
	}
	if page.Local = v.console.Vault != nil; page.Local && v.who.May(access.Own) {
		page.Stored, page.VaultProblem = v.console.Vault.Stored()
	}
	return view{Template: "credentials", Title: "Credentials", Section: "credentials", Page: page}, err
}

// load finds the end of an audit log, which reads forwards only, by going on
// from near where the last view ended.
func (k *runnerCredentials) load(v *visit) error {
	runner := "runner=" + url.QueryEscape(k.Name)
	remembered, _ := v.console.auditCursors.LoadAndDelete(k.Name)
	cursor, _ := remembered.(string)
	resume := cursor
	for range auditPages {
		page, err := get[link.AuditPage](v, "/audit?limit=500&"+runner+"&cursor="+url.QueryEscape(cursor))
		if err != nil {
			return err
		}
		k.Audit = append(k.Audit, page.Items...)
		k.Audit = k.Audit[max(len(k.Audit)-listLength, 0):]
		if k.Behind = page.HasMore; !k.Behind {
			break
		}
		resume, cursor = cursor, page.NextCursor
	}
	v.console.auditCursors.Store(k.Name, resume)
	slices.Reverse(k.Audit)
	hosts, err := get[record.Page[string]](v, "/allowed-hosts?"+runner)
	k.Hosts = hosts.Items
	return err
}

func setSecret(v *visit) error {
	if err := v.who.Need(access.Own); err != nil {
		return err
	}
	if v.console.Vault == nil {
		return record.Forbidden("values stay on the runner; run `earshot secrets set NAME` there")
	}
	if err := v.console.Vault.Store(strings.TrimSpace(v.PostForm.Get("name")), strings.TrimSpace(v.PostForm.Get("value"))); err != nil {
		return record.Invalid("%v", err)
	}
	return nil
}

func runnersPage(v *visit) (view, error) {
	all, err := runners.List(v.r)
	return view{Template: "runners", Title: "Runners", Section: "runners", Page: all}, err
}
