// Package rig drives the built earshot binary as a user would.
//
// [New] makes a world of its own for one test: a home folder, a data folder, a
// git repository and a strict stand-in for the model provider. Nothing of the
// machine's own configuration or keys reaches the process.
package rig

import (
	"crypto/rand"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store"
	"earshot/internal/testenv"
)

// Binary returns the path of the binary, built from this checkout. With
// EARSHOT_TEST_RACE set, it has the race detector.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	must(tb, err)
	return path
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

var build = sync.OnceValues(func() (string, error) {
	race := os.Getenv("EARSHOT_TEST_RACE") != ""
	// Every test package shares one path, so the binary is linked once.
	dir := filepath.Join(os.TempDir(), "earshot-test-"+store.Fingerprint(testenv.Root(), fmt.Sprint(race, os.Getuid())))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	path := filepath.Join(dir, "earshot")
	cmd := exec.Command("go", "build", fmt.Sprintf("-race=%t", race), "-ldflags=-s -w", "-o", path, "./cmd/earshot")
	cmd.Dir = testenv.Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build earshot: %w\n%s", err, output)
	}
	return path, nil
})

var goCache = sync.OnceValue(func() string {
	// Sharing the warm cache saves each test a compile of the standard library.
	output, _ := exec.Command("go", "env", "GOCACHE").Output()
	return strings.TrimSpace(string(output))
})

// Options shapes a [World].
type Options struct {
	// Script plays the model. Without one, no provider is configured.
	Script modeltest.Script
	// Format is the wire format; empty means Chat Completions.
	Format string
	// Top, Provider, Router and Worker are TOML lines for the top level and for
	// those sections, and Config is further sections.
	Top, Provider, Router, Worker, Config string
	// Files is the repository's first commit. The default has a README.
	Files map[string]string
	// Env is further NAME=value pairs.
	Env []string
	// Refusals allows the provider to have refused requests.
	Refusals bool
}

// A World is everything around one Earshot. Its HTTP methods talk to the
// process that [World.Up] started last.
type World struct {
	*API
	Home, Data, Workspace, ConfigFile string
	Env                               []string
	Model                             *modeltest.Server
	// ModelURL is the provider's base URL, and ModelKey its key.
	ModelURL, ModelKey string
	Process            *Process
	// Database is the store's file or URL.
	Database string
	// Program, if set, is run in place of this checkout's [Binary].
	Program string

	tb testing.TB
}

// New makes a World, and starts nothing yet.
func New(tb testing.TB, o Options) *World {
	tb.Helper()
	// A short path leaves room for the names of sockets.
	root, err := os.MkdirTemp("", "es")
	must(tb, err)
	w := &World{
		tb: tb, API: &API{TB: tb, Token: "owner-" + rand.Text()}, ModelKey: "model-" + rand.Text(),
		Home: filepath.Join(root, "home"), Data: filepath.Join(root, "data"), Workspace: filepath.Join(root, "repo"),
		ConfigFile: filepath.Join(root, "home", ".config", "earshot", "config.toml"),
	}
	tb.Cleanup(func() { w.remove(root) })
	w.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.Home, "LANG=C.UTF-8", "GOCACHE=" + goCache(), "GOFLAGS=-buildvcs=false", "GOPROXY=off",
		"PIP_INDEX_URL=http://127.0.0.1:1/simple", "npm_config_registry=http://127.0.0.1:1/", "npm_config_update_notifier=false",
		"XDG_CONFIG_HOME=" + filepath.Join(w.Home, ".config"), "EARSHOT_KEY_STORE=file",
		"EARSHOT_DATA=" + w.Data, "EARSHOT_TOKEN=" + w.Token, "MODEL_KEY=" + w.ModelKey,
	}, o.Env...)
	w.chooseStore()
	if o.Script != nil {
		w.serveModel(o)
	}
	w.Configure(o)
	if o.Files == nil {
		o.Files = map[string]string{"README.md": "A repository.\n"}
	}
	WriteFiles(tb, w.Workspace, o.Files)
	w.Git("init", "-q", "-b", "main")
	w.Commit("Begin")
	return w
}

// Start is [New] and [World.Up].
func Start(tb testing.TB, o Options) *World {
	tb.Helper()
	w := New(tb, o)
	w.Up()
	return w
}

func (w *World) serveModel(o Options) {
	w.Model = modeltest.New(o.Script)
	w.Model.Key = w.ModelKey
	server := httptest.NewServer(w.Model)
	w.ModelURL = server.URL + "/v1"
	w.tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		if refusals := w.Model.Refusals(); len(refusals) > 0 && !o.Refusals {
			w.tb.Errorf("the provider refused requests: %q", refusals)
		}
	})
}

// Configure writes the configuration, for the next start.
func (w *World) Configure(o Options) {
	text := o.Top + "\n"
	if w.Model != nil {
		if o.Format == "" {
			o.Format = modeltest.Chat
		}
		text += fmt.Sprintf("[providers.test]\nformat = %q\nbase_url = %q\nkey = \"env:MODEL_KEY\"\n%s\n", o.Format, w.ModelURL, o.Provider)
		o.Router, o.Worker = "model = \"test/small\"\n"+o.Router, "model = \"test/large\"\n"+o.Worker
	}
	text += fmt.Sprintf("[router]\n%s\n[worker]\n%s\n%s\n", o.Router, o.Worker, o.Config)
	WriteFiles(w.tb, filepath.Dir(w.ConfigFile), map[string]string{filepath.Base(w.ConfigFile): text})
}

// remove deletes the World, in which Go's module cache may be read-only.
func (w *World) remove(root string) {
	if os.RemoveAll(root) != nil {
		_ = exec.Command("chmod", "-R", "u+w", root).Run()
		_ = os.RemoveAll(root)
	}
}
