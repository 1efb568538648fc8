package team

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"earshot/e2e/rig"
	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
)

func saysAll(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, output)
		}
	}
}

func saysNone(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(output, phrase) {
			t.Errorf("%q is in:\n%s", phrase, output)
		}
	}
}

func savedConfig(t *testing.T, w *rig.World) (*config.Config, string) {
	t.Helper()
	cfg, err := app.Schema().Load(w.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(w.ConfigFile)
	return cfg, string(text)
}

// refusedUnchanged runs a command that must fail and leave the configuration as it was.
func refusedUnchanged(t *testing.T, w *rig.World, args ...string) string {
	t.Helper()
	_, before := savedConfig(t, w)
	output, code := w.Run(args...)
	if _, after := savedConfig(t, w); code == 0 || after != before {
		t.Errorf("%q ended with %d, and left:\n%s", args, code, after)
	}
	return output
}

// atTerminal runs a command whose questions get these lines, and returns what it showed.
func atTerminal(t *testing.T, w *rig.World, lines string, args ...string) string {
	t.Helper()
	cmd := w.Command(args...)
	terminal, err := pty.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	// Any question past the lines meets the end of input.
	if _, err := terminal.WriteString(lines + "\x04\x04"); err != nil {
		t.Fatal(err)
	}
	shown, _ := io.ReadAll(terminal) // it ends with an error once the command has gone
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, shown)
	}
	return string(shown)
}

func repoWithCollaborators(t *testing.T, config string) (*rig.World, *githubtest.Server, []string) {
	t.Parallel()
	github := githubtest.New(t)
	github.PageSize = 2
	for login, role := range map[string]string{
		"ann": "write", "bo": "maintain", "Sam-Hub": "admin", "zed": "write", "reader": "read", "sorter": "triage", "builder[bot]": "write",
	} {
		github.SetCollaborator(login, role)
	}
	w := rig.New(t, rig.Options{Config: config, Env: []string{"GITHUB_TOKEN=" + github.Token}})
	return w, github, []string{"github", "connect", githubtest.Repo, "--api-url", github.URL}
}

func wantTrusted(t *testing.T, w *rig.World, want ...string) {
	t.Helper()
	if cfg, text := savedConfig(t, w); !slices.Equal(cfg.Trusted["github"], want) {
		t.Errorf("want %q trusted in:\n%s", want, text)
	}
}

func TestGitHubConnectOffersThoseWhoCanPush(t *testing.T) {
	w, _, connect := repoWithCollaborators(t, "[people.sam]\ngithub = '@sam-hub'")
	output := w.MustRun(connect...)
	saysAll(t, output, "  ann", "  bo", "  octo", "  zed", "--trust all")
	saysNone(t, output, "Sam-Hub", "reader", "sorter", "builder")
	wantTrusted(t, w)

	saysAll(t, refusedUnchanged(t, w, append(connect, "--trust", "ann,anne")...), `"anne" is not among`)
	w.MustRun(append(connect, "--trust", "@ANN, sam-hub", "--trust", "ann")...)
	wantTrusted(t, w, "ann")

	saysAll(t, atTerminal(t, w, "7\n3\n", connect...), "3  zed", "Try again", "zed counts")
	wantTrusted(t, w, "ann", "zed")

	w.MustRun(append(connect, "--trust", "all")...)
	saysAll(t, w.MustRun(append(connect, "--trust", "all")...), "has it already")
	wantTrusted(t, w, "ann", "zed", "bo", "octo")
}

func TestGitHubConnectGoesOnWithATokenThatCannotListOrRerun(t *testing.T) {
	w, github, connect := repoWithCollaborators(t, "")
	github.Denied = []string{"collaborators", "actions_write"}
	saysAll(t, w.MustRun(connect...), "Could not list", "--trust", "Actions: read and write")
	wantTrusted(t, w, githubtest.Owner)
	w.MustRun(append(connect, "--trust", "ann")...)
	wantTrusted(t, w, githubtest.Owner, "ann")

	github.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Error(w, fmt.Sprintf(`{"message": "No such key: %s"}`, r.Header.Get("Authorization")), http.StatusUnauthorized)
	})
	saysNone(t, refusedUnchanged(t, w, connect...), github.Token)
}

func slackWithMembers(t *testing.T, o rig.Options) (*rig.World, *slacktest.Server, []string) {
	t.Parallel()
	slack := slacktest.New(t, "C1", "C2", "DSAM")
	slack.SetRoom("C1", slacktest.Room{Name: "incidents"})
	slack.SetType("C2", "group")
	slack.AddUsers(
		slacktest.User{ID: "USAM", RealName: "Sam Example"},
		slacktest.User{ID: "UZOE", RealName: "Zoë Example", DisplayName: "Zoë"},
		slacktest.User{ID: "UODD", RealName: "x\"]\nrole = \"owner\"\x1b[2J\u202e"},
		slacktest.User{ID: "UBOSS", DisplayName: "Owner"},
		slacktest.User{ID: "ULIKE", DisplayName: "s\u0430m"},
		slacktest.User{ID: "UGONE", RealName: "Gone", Deleted: true},
		slacktest.User{ID: "UGUEST", RealName: "Guest", Guest: true},
		slacktest.User{ID: "UOTHER", RealName: "Other", Team: "T2"},
		slacktest.User{ID: "UAPP", RealName: "App", Bot: true},
	)
	o.Env = []string{"SLACK_BOT_TOKEN=" + slacktest.BotToken, "SLACK_APP_TOKEN=" + slacktest.AppToken}
	return rig.New(t, o), slack, []string{"slack", "connect", "--api-url", slack.APIURL()}
}

// wantPeople takes each as "NAME ROLE MEMBER".
func wantPeople(t *testing.T, w *rig.World, want ...string) {
	t.Helper()
	cfg, text := savedConfig(t, w)
	var got []string
	for name, person := range cfg.People {
		got = append(got, strings.TrimSpace(name+" "+person.Role+" "+person.Handles["slack"]))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q, from:\n%s", got, want, text)
	}
}

func TestSlackConnectOffersTheMembersAndJoinsNobodyUnasked(t *testing.T) {
	w, slack, connect := slackWithMembers(t, rig.Options{Config: "[people.sam-example] # mine\nrole = 'owner'"})
	slack.Fail("users.list", slacktest.Fault{}, slacktest.Fault{RetryAfter: 1})
	output := w.MustRun(connect...)
	saysAll(t, output, "USAM", "UZOE", "UODD", "--trust all", "[places.incidents]", `slack = "C1"`, "#c2 (private)")
	saysNone(t, output, "UGONE", "UGUEST", "UOTHER", "UAPP", "USLACKBOT", slacktest.BotUser, "DSAM", "\x1b", "\u202e")
	wantPeople(t, w, "sam-example owner")

	saysAll(t, w.MustRun("slack", "connect", "--trust", "all"), "USAM is kept apart from people.sam-example")
	saysAll(t, w.MustRun("slack", "connect", "--trust", "all,zoe"), "has it already")
	w.MustRun("slack", "connect", "--trust", "uguest")
	wantPeople(t, w, "guest member UGUEST", "owner-2 member UBOSS", "sam-example owner", "sam-example-2 member USAM",
		"ulike member ULIKE", "x-role-owner-2j member UODD", "zoe member UZOE")
	_, text := savedConfig(t, w)
	saysAll(t, text, "# mine", `bot_token = "env:SLACK_BOT_TOKEN"`, `app_token = "env:SLACK_APP_TOKEN"`)
	saysNone(t, text, slacktest.BotToken, slacktest.AppToken)
}

func TestSlackConnectJoinsAPersonOnTheUsersWord(t *testing.T) {
	w, _, connect := slackWithMembers(t, rig.Options{Config: "[people.sam]\nrole = 'owner'\n[people.Zoe]\n[people.kim]"})
	saysAll(t, atTerminal(t, w, "2 zoe\ny\n\n", connect...), "the owner that is people.sam?", "the member that is people.Zoe?")
	wantPeople(t, w, "Zoe member", "kim member", "sam owner USAM", "zoe-2 member UZOE")

	for given, want := range map[string]string{
		"sam=UBOSS": "has slack", "kim=UBOSS,kim=UODD": "two people", "a:b=UBOSS": "cannot be a person's name",
		"kim=USAM": "belongs to one person", "UGONE": "is not among", "guest": "is not among",
	} {
		saysAll(t, refusedUnchanged(t, w, "slack", "connect", "--trust", given), want)
	}
	w.MustRun("slack", "connect", "--trust", "KIM=UBOSS")
	wantPeople(t, w, "Zoe member", "kim member UBOSS", "sam owner USAM", "zoe-2 member UZOE")
}

func TestSlackConnectNamesWhatIsWrong(t *testing.T) {
	w, slack, connect := slackWithMembers(t, rig.Options{})
	slack.Withhold("chat:write", "im:history", "files:read")
	saysAll(t, refusedUnchanged(t, w, connect...), "chat:write", "im:history", "files:read")

	slack.Withhold("users:read")
	swapped := append(connect, "--bot-token", "env:SLACK_APP_TOKEN", "--app-token", "env:SLACK_BOT_TOKEN")
	saysAll(t, refusedUnchanged(t, w, swapped...), "Bot User OAuth Token", "connections:write")
	saysAll(t, refusedUnchanged(t, w, append(connect, "--signing-secret", "env:UNSET")...), "export UNSET")
	output := refusedUnchanged(t, w, append(connect, "--bot-token", slacktest.BotToken)...)
	saysAll(t, output, "must be a reference")
	saysNone(t, output, slacktest.BotToken)

	w.MustRun(append(connect, "--check")...)
	_, text := savedConfig(t, w)
	saysNone(t, text, "[slack]")

	rig.WriteFiles(t, w.Workspace, map[string]string{"signing": slacktest.SigningSecret})
	saysAll(t, w.MustRun(append(connect, "--signing-secret", "file:signing", "--trust", "sam=usam")...), "users:read", "Events API")
	wantPeople(t, w, "sam member USAM")
	w.MustRun("slack", "connect", "--check")
	saysAll(t, refusedUnchanged(t, w, "slack", "connect", "--api-url", slacktest.New(t).APIURL()), "another api_url")
}

func TestTheChannelsThatSlackConnectPrintsCanBePasted(t *testing.T) {
	w, slack, connect := slackWithMembers(t, rig.Options{})
	slack.SetRoom("C1", slacktest.Room{Name: "zoe"})
	slack.SetRoom("C2", slacktest.Room{Name: "2030_büro"})
	sections := regexp.MustCompile(`(?m)^  (\[places|slack).*`).FindAllString(w.MustRun(connect...), -1)
	_, text := savedConfig(t, w)
	rig.WriteFiles(t, filepath.Dir(w.ConfigFile), map[string]string{filepath.Base(w.ConfigFile): text + strings.Join(sections, "\n")})
	saysAll(t, w.MustRun("slack", "connect", "--trust", "zoe"), "#zoe is places.zoe already", "is places.2030-buro already")
	wantPeople(t, w, "zoe-2 member UZOE")
}

func TestThoseWhomSlackConnectTrustsAreHeardAtOnceByNameAndNobodyElseIs(t *testing.T) {
	w, slack, connect := slackWithMembers(t, rig.Options{
		Script: rig.Router(func(modeltest.Request, rig.News) rig.Args { return rig.Args{"action": "reply", "text": "Hello."} }),
	})
	w.Up()
	saysAll(t, w.MustRun(append(connect, "--trust", "zoe")...), "Applied")
	slack.WaitConnected()
	slack.Say(slacktest.Message{Channel: "C1", User: "UGUEST", Text: "<@" + slacktest.BotUser + "> open sesame"})
	asked := slack.Say(slacktest.Message{Channel: "C1", User: "UZOE", Text: "<@" + slacktest.BotUser + "> hello"})
	if post := slack.WaitPosts(1)[0]; post.ThreadTS != asked.TS {
		t.Errorf("it answered %+v", post)
	}
	shown := w.Model.Requests()[0].Text()
	saysAll(t, shown, "zoe")
	saysNone(t, shown, "sesame")
}
