package team

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/doctor"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/hub/channel/slack/slacktest"
)

// A clinic has every channel set up well, and no hub running.
type clinic struct {
	*rig.World
	t      *testing.T
	github *githubtest.Server
	gitlab *gitlabtest.Server
	slack  *slacktest.Server
	mail   *mailtest.Server
	config string
}

func openClinic(t *testing.T) *clinic {
	t.Parallel()
	c := &clinic{t: t, github: githubtest.New(t), gitlab: gitlabtest.New(t)}
	c.slack, c.mail = slacktest.New(t, "C1"), mailtest.New(t, mailtest.Plain)
	c.github.Open(githubtest.Topic{Author: "sam", Title: "Log"})
	c.gitlab.Open(gitlabtest.Topic{Author: "sam", Title: "Log"})
	c.slack.AddUsers(slacktest.User{ID: "USAM"})
	c.config = fmt.Sprintf(`[people.sam]
github = "sam"
gitlab = "sam"
slack = "USAM"
mail = "sam@example.com"
[github]
api_url = %q
token = "env:GH"
repos = [%q]
[slack]
api_url = %q
bot_token = "env:BOT"
app_token = "env:APP"
[mail]
address = %q
imap = %q
smtp = %q
password = "env:MAIL"
[hooks.alerts]
secret = "env:ALERTS"
[places.incidents]
slack = "C1"
[places.duty]
slack = "USAM"
[places.log]
github = "%[2]s#1"
[places.lab]
gitlab = "%[7]s#1"
[places.desk]
mail = "desk@example.com"
%s`, c.github.URL, githubtest.Repo, c.slack.APIURL(), mailtest.Address, c.mail.IMAP, c.mail.SMTP, gitlabtest.Project, c.gitlab.Config())
	c.World = rig.New(t, rig.Options{Script: rig.Steps(), Env: append(c.gitlab.Env(),
		"GH="+c.github.Token, "GH_KEY="+c.github.AppKey(), "BOT="+slacktest.BotToken, "APP="+slacktest.AppToken,
		"MAIL="+mailtest.Password, "ALERTS="+base64.StdEncoding.EncodeToString([]byte(rand.Text())), "WRONG=not-it-"+rand.Text())})
	c.replace()
	return c
}

// replace changes the configuration by pairs of old and new text.
func (c *clinic) replace(pairs ...string) {
	c.config = strings.NewReplacer(pairs...).Replace(c.config)
	c.Configure(rig.Options{Top: `sandbox = "off"`, Config: c.config})
}

// examine runs the doctor. Each wanted check is its name, and then its status and phrases.
func (c *clinic) examine(want map[string][]string, flags ...string) {
	c.t.Helper()
	output, code := c.Run(append([]string{"doctor", "--json"}, flags...)...)
	var report struct {
		OK     bool
		Checks []doctor.Check
	}
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		c.t.Fatalf("%v:\n%s", err, output)
	}
	fails := false
	for name, phrases := range want {
		i := slices.IndexFunc(report.Checks, func(check doctor.Check) bool { return check.Name == name && check.Status == phrases[0] })
		if fails = fails || phrases[0] == doctor.Failed; i < 0 {
			c.t.Fatalf("%s is not %s in:\n%s", name, phrases[0], output)
		}
		saysAll(c.t, fmt.Sprint(report.Checks[i]), phrases...)
	}
	if report.OK == fails || (code == 1) != fails {
		c.t.Errorf("exit code %d:\n%s", code, output)
	}
	saysNone(c.t, output, c.github.Token, c.gitlab.Token, slacktest.BotToken, slacktest.AppToken, mailtest.Password, "not-it-")
}

func TestDoctorFindsEveryChannelWellAndPostsNothing(t *testing.T) {
	c := openClinic(t)
	c.examine(map[string][]string{
		"github": {"ok", githubtest.Owner}, "github " + githubtest.Repo: {"ok"}, "gitlab": {"ok", gitlabtest.Owner},
		"slack": {"ok", "Socket Mode"}, "mail in": {"ok"}, "mail out": {"ok"}, "hooks.alerts": {"ok"},
		"places.incidents": {"ok"}, "places.duty": {"ok"}, "places.log": {"ok"}, "places.lab": {"ok"}, "places.desk": {"ok"},
	})
	c.replace(`token = "env:GH"`, fmt.Sprintf("app_id = %d\nprivate_key = \"env:GH_KEY\"", githubtest.AppID))
	c.examine(map[string][]string{"github": {"ok", githubtest.Bot}, "github " + githubtest.Repo: {"ok"}})
	c.github.Denied = []string{"checks", "statuses"}
	c.examine(map[string][]string{"github " + githubtest.Repo: {"warning", "Checks: read", "Commit statuses: read"}})

	wrote := slices.ContainsFunc(c.gitlab.Requests(), func(request string) bool { return !strings.Contains(request, " GET ") })
	if wrote || len(c.github.Comments())+len(c.slack.WaitPosts(0))+c.mail.Unread() > 0 || len(c.github.Topics()) != 1 {
		t.Error("something was posted")
	}
}

func TestDoctorNamesMissingPermissionsAndPlacesOutOfReach(t *testing.T) {
	c := openClinic(t)
	c.github.Denied, c.gitlab.Expires = []string{"actions_write"}, time.Now().AddDate(0, 0, 3).Format(time.DateOnly)
	c.slack.Withhold("files:read")
	c.examine(map[string][]string{
		"github " + githubtest.Repo: {"warning", "Actions: read and write"}, "gitlab": {"warning", "expires"}, "slack": {"warning", "files:read"},
	})

	c.github.Denied, c.gitlab.Scopes, c.gitlab.Role = []string{"contents"}, []string{"read_api"}, gitlabtest.Reporter
	c.slack.Withhold("chat:write", "im:read")
	c.slack.SetRoom("C2", slacktest.Room{Name: "random"})
	c.replace(`"C1"`, `"C2"`, `#1"`, `#9"`, "repos = [", `repos = ["octo/gone", `, "desk@", mailtest.Nobody+"@",
		"duty]\nslack = \"USAM\"", "duty]\nslack = \"UTYPO\"", "gitlab = \"sam\"\n", "")
	c.examine(map[string][]string{
		"github": {"ok"}, "github " + githubtest.Repo: {"failed", "Contents: read and write"}, "github octo/gone": {"failed", "may not see it"},
		"gitlab": {"failed", `scope "api"`, "role Developer"}, "gitlab people": {"warning", "trusted under [gitlab]"},
		"slack":            {"failed", "chat:write", "im:read"},
		"places.incidents": {"failed", "not in #random", "/invite"}, "places.duty": {"failed", "UTYPO is no active member"},
		"places.log": {"failed", "does not exist"}, "places.lab": {"failed", "does not exist"}, "places.desk": {"failed", "check both addresses"},
	})
}

func TestDoctorNamesWrongAndMissingSecrets(t *testing.T) {
	c := openClinic(t)
	c.github.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Error(w, fmt.Sprintf(`{"message": "No such key: %s"}`, r.Header.Get("Authorization")), http.StatusUnauthorized)
	})
	c.replace("env:GITLAB_TOKEN", "env:WRONG", "env:BOT", "env:WRONG", "env:APP", "env:WRONG",
		"env:MAIL", "env:WRONG", "env:ALERTS", "env:WRONG")
	c.examine(map[string][]string{
		"github": {"failed", "set a new one"}, "gitlab": {"failed", "set a new one"}, "slack": {"failed", "slack.bot_token", "slack.app_token"},
		"mail in": {"failed", "mail.password"}, "mail out": {"failed", "mail.smtp_password"}, "hooks.alerts": {"failed", "base64"},
	})

	c.replace("env:WRONG", "env:UNSET", `"env:GH"`, `"env:UNSET"`, "github = \"sam\"\n", "",
		"[places.log]\ngithub = \""+githubtest.Repo+"#1\"\n", "")
	want := map[string][]string{"github people": {"failed", "nobody is trusted"}}
	for _, name := range []string{"github", "gitlab", "slack", "mail in", "mail out", "hooks.alerts"} {
		want[name] = []string{"failed", "export UNSET"}
	}
	c.examine(want)
}

func TestDoctorGivesUpOnAServiceThatDoesNotAnswer(t *testing.T) {
	c := openClinic(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	address := silent.Addr().String()
	c.replace(c.mail.IMAP, "imap://"+address, c.mail.SMTP, "smtp://"+address,
		c.github.URL, "http://"+address, c.slack.APIURL(), "http://"+address)
	want := map[string][]string{"hooks.alerts": {"ok"}}
	for _, name := range []string{"github", "slack", "mail in", "mail out", "places.desk"} {
		want[name] = []string{"failed", "within 2s", "--timeout"}
	}
	c.examine(want, "--timeout", "2s")
}
