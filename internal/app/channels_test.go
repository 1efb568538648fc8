package app

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/testenv"
)

type pagerConfig struct {
	Secret  string   `toml:"secret"`
	Trusted []string `toml:"trusted"`
}

func (cfg *pagerConfig) Check(c *config.Checker) {
	c.Reference("secret", &cfg.Secret)
	c.Trust(cfg.Trusted)
}

// A pager is a channel that nothing outside this file has heard of.
type pager struct {
	hub    channel.Hub
	secret string
	sent   chan channel.Message
}

func (p *pager) Receive(ctx context.Context, header http.Header, body []byte) (any, error) {
	if header.Get("Secret") != p.secret {
		return nil, channel.ErrSignature
	}
	from := header.Get("From")
	return p.hub.Submit(ctx, channel.Event{
		Source: "pager", Kind: record.KindMessage, Author: from, Gate: record.Wake, ReplyTo: from,
		Thread: channel.Thread{Key: "pager:" + from}, Summary: string(body), Text: string(body),
	})
}

func (p *pager) Send(_ context.Context, message channel.Message) (channel.Sent, error) {
	p.sent <- message
	return channel.Sent{}, nil
}

// addPager adds its line to the list, until the test ends.
func addPager(t *testing.T) (sent chan channel.Message) {
	sent, before := make(chan channel.Message, 8), channels
	t.Cleanup(func() { channels = before })
	checkNumber := func(number string) error {
		if _, err := strconv.Atoi(number); err != nil {
			return errors.New("must be a number")
		}
		return nil
	}
	channels = append(slices.Clone(channels), channel.Definition{
		Channel: config.Channel{
			Name: "pager", Section: new(pagerConfig), CheckHandle: checkNumber,
			Target: func(_ *config.Config, number string) (config.Target, error) {
				return config.Target{To: record.Address{To: "desk/" + number}, Key: "pager:" + number}, checkNumber(number)
			},
		},
		Open: func(cfg *config.Config, hub channel.Hub, resolve channel.Resolver) (any, error) {
			secret, err := resolve(t.Context(), config.SectionOf[pagerConfig](cfg).Secret)
			return &pager{hub, secret, sent}, err
		},
	})
	return sent
}

func TestANewChannelsKeysAreReadAndChecked(t *testing.T) {
	addPager(t)
	const schedule = "[schedules.a]\ncron = '@daily'\ntext = 'Go.'\n"
	cfg, err := Schema().Parse("c.toml", []byte(schedule+"pager = '7'"))
	if err != nil {
		t.Fatal(err)
	}
	if place, _ := cfg.Place(cfg.Schedules["a"].DeliverTo); place.Target.To != (record.Address{Channel: "pager", To: "desk/7"}) {
		t.Errorf("got %+v", place)
	}
	for text, want := range map[string]string{
		"[pager]\nsecrit = 'env:S'":        `line 2: unknown key "pager.secrit"; [pager] takes secret, trusted`,
		"[pager]\ntrusted = '7'":           "line 2: pager.trusted must be a list",
		"[pager]\nsecret = 'pasted'":       "line 2: pager.secret must be a reference",
		"[people.sam]\npager = 'sam'":      "line 2: people.sam.pager must be a number",
		"[people.sam]\npager = 7":          "line 2: people.sam.pager must be text",
		"[people.sam]\nfax = '7'":          `line 2: unknown key "people.sam.fax"`,
		schedule + "pager = 'sam'":         "line 4: schedules.a.pager must be a number",
		schedule + "mail = 'a@b.example'":  `line 4: schedules.a.mail needs the [mail] section`,
		"[hooks.pager]\ntoken = 'env:T'\n": "line 1: hooks.pager is named \"pager\", like a built-in source",
	} {
		if _, err := Schema().Parse("c.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestANewChannelHearsAndAnswersThoseWhoCount(t *testing.T) {
	sent, secret := addPager(t), rand.Text()
	t.Setenv("PAGER_SECRET", secret)
	asked := make(chan string, 1)
	provider := httptest.NewServer(modeltest.New(func(ctx context.Context, _ modeltest.Request) modeltest.Reply {
		select {
		case id := <-asked:
			decisions := []map[string]string{{"trigger": id, "action": "reply", "text": "Awake."}}
			return modeltest.Reply{Calls: []model.ToolCall{modeltest.Call("route", map[string]any{"decisions": decisions})}}
		case <-ctx.Done():
			return modeltest.Reply{}
		}
	}))
	t.Cleanup(provider.Close)
	cfg, err := Schema().Parse("c.toml", fmt.Appendf(nil, `
		providers.local.base_url = "%s/v1"
		router.model = "local/any"
		people.sam.pager = "1"
		pager = { secret = "env:PAGER_SECRET", trusted = ["2"] }`, provider.URL))
	if err != nil {
		t.Fatal(err)
	}
	hub, err := StartHub(t.Context(), Options{Config: cfg, Data: datadir.Dir(t.TempDir()), Listen: "127.0.0.1:0", Secrets: new(redact.Set)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = hub.Stop() })
	page := func(from, secret string, want int) (receipt channel.Receipt) {
		request, answer := httptest.NewRequest(http.MethodPost, "/hooks/pager", strings.NewReader("Are you there?")), httptest.NewRecorder()
		request.Header = http.Header{"From": {from}, "Secret": {secret}}
		if hub.api.ServeHTTP(answer, request); answer.Code != want || json.Unmarshal(answer.Body.Bytes(), &receipt) != nil {
			t.Fatalf("a page from %s got %d: %s", from, answer.Code, answer.Body)
		}
		return receipt
	}

	page("1", "wrong", http.StatusUnauthorized)
	stranger, err := store.Trigger(hub.db.Read(t.Context()), page("3", secret, http.StatusOK).ID)
	if err != nil || stranger.Gate == record.Wake {
		t.Errorf("a stranger's page is %+v, %v", stranger, err)
	}
	for _, from := range []string{"1", "2"} {
		asked <- page(from, secret, http.StatusOK).ID
		if reply := <-sent; reply.To != from || !strings.Contains(reply.Text, "Awake.") {
			t.Errorf("the reply to %s is %+v", from, reply)
		}
	}
}

// A name counts where code could act on it: alone, as a key's prefix, in a tag or as a section.
func TestOnlyItsOwnPackageNamesAChannel(t *testing.T) {
	names := channelNames(func(channel.Definition) bool { return true })
	spelled := regexp.MustCompile(`(?:^|["'\[])(` + strings.Join(names, "|") + `)(?:$|[:/_"'\]])`)
	check := func(path string, _ fs.DirEntry, err error) error {
		// A credential's preset shares a service's name, and is no channel.
		preset := strings.Contains(filepath.ToSlash(path), "/config/credential")
		if err != nil || preset || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			literal, ok := node.(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING {
				continue
			}
			text, _ := strconv.Unquote(literal.Value)
			for _, match := range spelled.FindAllStringSubmatch(text, -1) {
				if !strings.Contains(filepath.ToSlash(path), "/hub/channel/"+match[1]+"/") {
					t.Errorf("%s names the channel %s; add what it needs to channel.Definition", files.Position(literal.Pos()), match[1])
				}
			}
		}
		return nil
	}
	for _, dir := range []string{"hub", "config", "app"} {
		if err := filepath.WalkDir(filepath.Join(testenv.Root(), "internal", dir), check); err != nil {
			t.Fatal(err)
		}
	}
}
