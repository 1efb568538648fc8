package team

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
)

// An office is Earshot on the stand-ins for GitHub and Slack, with a real git remote.
// It trusts sam, who is sam-hub on GitHub and USAM in the Slack channels C1 and C2.
type office struct {
	*rig.World
	github *githubtest.Server
	slack  *slacktest.Server
	remote string
}

// openOffice takes further sections of configuration, and any further lines for [github].
func openOffice(t *testing.T, script modeltest.Script, config string, github ...string) *office {
	t.Parallel()
	o := &office{github: githubtest.New(t), slack: slacktest.New(t, "C1", "C2", "DSAM")}
	o.World = rig.New(t, rig.Options{
		Script: script, Files: map[string]string{"sum.txt": "1 + 1 = 3\n"},
		Env: []string{"GH=" + o.github.Token, "HOOK=" + o.github.Secret, "BOT=" + slacktest.BotToken, "APP=" + slacktest.AppToken},
		Config: fmt.Sprintf(`[people.sam]
github = "sam-hub"
slack = "USAM"
[github]
api_url = %q
token = "env:GH"
webhook_secret = "env:HOOK"
%s
[slack]
api_url = %q
bot_token = "env:BOT"
app_token = "env:APP"
%s`, o.github.URL, strings.Join(github, "\n"), o.slack.APIURL(), config),
	})
	o.remote = filepath.Join(o.Home, "remote.git")
	address := "https://github.example/" + githubtest.Repo + ".git"
	o.Git("clone", "-q", "--bare", ".", o.remote)
	o.Git("remote", "add", "origin", address)
	o.Git("config", "url."+o.remote+".insteadOf", address)
	o.github.Heads = o.head
	o.Up()
	o.slack.WaitConnected()
	return o
}

func (o *office) head(branch string) string {
	return o.Git("--git-dir", o.remote, "for-each-ref", "--format=%(objectname)", "refs/heads/"+branch)
}

// deliver sends Earshot the webhooks of all that has happened on GitHub.
func (o *office) deliver() { o.github.DeliverTo(o.URL + "/hooks/github") }

// openPull has sam open a pull request, and returns its number.
func (o *office) openPull(branch string) int {
	o.Git("commit", "-q", "--allow-empty", "-m", "Work on "+branch)
	o.Git("push", "-q", "origin", "HEAD:refs/heads/"+branch)
	number := o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Work on " + branch, Branch: branch, Head: o.head(branch)})
	o.Git("push", "-q", "origin", fmt.Sprintf("HEAD:refs/pull/%d/head", number))
	o.deliver()
	return number
}

// mention has sam address Earshot in the channel C1.
func (o *office) mention(text string) slacktest.Message {
	return o.slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: "<@" + slacktest.BotUser + "> " + text})
}

// comments waits until Earshot has posted so many comments with a phrase, and returns all that have it.
func (o *office) comments(count int, phrase string) (found []githubtest.Comment) {
	o.TB.Helper()
	rig.Eventually(o.TB, "comments with "+phrase, func() bool {
		found = slices.DeleteFunc(o.github.Comments(), func(c githubtest.Comment) bool {
			return c.Author != githubtest.Owner || !strings.Contains(c.Body, phrase)
		})
		return len(found) >= count
	})
	return found
}

// prompted reports whether a model has been shown a phrase.
func (o *office) prompted(phrase string) bool {
	return slices.ContainsFunc(o.Model.Requests(), func(r modeltest.Request) bool { return strings.Contains(r.Text(), phrase) })
}
