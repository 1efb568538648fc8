package toolchain

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/redact"
)

const (
	probeTimeout = 2 * time.Minute
	// rememberFor bounds how long a change goes unseen that leaves the program's file as it was, as one behind a shim does.
	rememberFor = 7 * 24 * time.Hour
	noteFormat  = 1
)

// scratchFolder stands for the folder of a probe's files, in its arguments.
const scratchFolder = "{scratch}"

// A probe is a command that makes a tool try to download something.
type probe struct {
	program    string
	args       []string
	env, files map[string]string
	// whole lets it run to its end. Otherwise it ends with its first request, as most tools would retry at length.
	whole bool
}

// Remember keeps what is costly to learn in a folder, for later starts. Call this before any other method.
func (s *Set) Remember(dir string) { s.notes = dir }

// observe runs a probe as a job would run, but outside any workspace, and against
// a proxy that only notes where it is asked to go. It returns those origins.
func (s *Set) observe(ctx context.Context, p probe) []string {
	var given []setup
	for _, l := range s.learners {
		given = append(given, l.given.get(ctx))
	}
	known := merged(given...)
	return s.remembered(ctx, p.program, []any{p.args, known.Env, known.Files}, func(ctx context.Context, scratch string) ([]string, error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var mu sync.Mutex
		origins, login := map[string]bool{}, "probe:"+rand.Text()
		server := &http.Server{ReadHeaderTimeout: askTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// Another user of this machine must not be able to add a host.
			if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte(login)) {
				w.Header().Set("Proxy-Authenticate", `Basic realm="Earshot"`)
				w.WriteHeader(http.StatusProxyAuthRequired)
				return
			}
			mu.Lock()
			origins[cmp.Or(r.URL.Scheme, "https")+"://"+r.Host] = true
			mu.Unlock()
			if w.WriteHeader(http.StatusNotFound); !p.whole {
				stop()
			}
		})}
		go func() { _ = server.Serve(listener) }() // until it is closed
		defer server.Close()
		_, err = s.runAsJob(ctx, scratch, "http://"+login+"@"+listener.Addr().String(), p)
		mu.Lock()
		defer mu.Unlock()
		if len(origins) > 0 {
			err = nil // it is meant to fail
		}
		return slices.Sorted(maps.Keys(origins)), err
	})
}

// runAsJob gives a program the settings that jobs get, and scratch as its private cache.
func (s *Set) runAsJob(ctx context.Context, scratch, proxy string, p probe) ([]byte, error) {
	environ, err := s.Env(atOnce(), scratch)
	if err != nil {
		return nil, err
	}
	env := byName(s.trustedOnly(environ))
	for name, folder := range cacheFolders { // the data folder may lie in a workspace, and is hidden there
		env[name] = filepath.Join(scratch, folder)
	}
	env["JAVA_TOOL_OPTIONS"], env["RUSTUP_AUTO_INSTALL"], env["NODE_USE_ENV_PROXY"], env["SSL_CERT_FILE"] = briefJava, "0", "1", ""
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
		env[name] = proxy
	}
	maps.Copy(env, p.env)
	environ, err = s.Adapt(atOnce(), Job{Private: scratch}, pairs(env), new(redact.Set).Scrubber())
	for name, text := range p.files {
		err = errors.Join(err, os.WriteFile(filepath.Join(scratch, name), []byte(text), 0o600))
	}
	if err != nil {
		return nil, err
	}
	args := slices.Clone(p.args)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], scratchFolder, scratch)
	}
	return run(ctx, environ, p.program, args...)
}

// trustedOnly drops the variables that lead to where jobs can write, such as a project's virtualenv or its PYTHONPATH.
func (s *Set) trustedOnly(environ []string) []string {
	env := byName(environ)
	maps.DeleteFunc(env, func(_, value string) bool {
		parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` :="'`, r) })
		return slices.ContainsFunc(slices.Concat(parts, filepath.SplitList(value)), func(path string) bool {
			return filepath.IsAbs(path) && !s.trusts(path)
		})
	})
	env["PATH"] = strings.Join(s.trusted(), string(filepath.ListSeparator))
	return pairs(env)
}

type note struct {
	Format int      `json:"format"`
	Answer []string `json:"answer"`
}

// remembered calls learn with an empty folder, unless it has answered for the same program and inputs.
func (s *Set) remembered(ctx context.Context, program string, inputs any, learn func(context.Context, string) ([]string, error)) []string {
	info, err := os.Stat(program)
	if err != nil {
		return nil // it is not installed
	}
	question := fmt.Append(nil, program, info.Size(), info.ModTime().Unix(), inputs)
	path := filepath.Join(s.notes, fmt.Sprintf("%.16x.json", sha256.Sum256(question)))
	dropOld(s.notes)
	var kept note
	if s.notes != "" && disk.Load(path, &kept) == nil && kept.Format == noteFormat {
		return kept.Answer
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	answer, err := inScratch(s.notes, func(scratch string) ([]string, error) { return learn(ctx, scratch) })
	if err != nil {
		slog.Info("a tool did not say where it downloads from, so its hosts may need approval", "program", program, "error", err)
		return answer
	}
	if s.notes != "" {
		_ = disk.Save(path, note{noteFormat, answer}) // at worst it is learned again
	}
	return answer
}

// dropOld removes old notes, and the scratch folders of a process that ended too soon.
func dropOld(notes string) {
	entries, _ := os.ReadDir(notes) // there are none at first
	for _, entry := range entries {
		life := rememberFor
		if entry.IsDir() {
			life = 2 * probeTimeout
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > life {
			_ = os.RemoveAll(filepath.Join(notes, entry.Name())) // another process may have been quicker
		}
	}
}

// inScratch lends a new folder in parent, or among the temporary files if that is "".
func inScratch[T any](parent string, use func(scratch string) (T, error)) (result T, err error) {
	if err := os.MkdirAll(cmp.Or(parent, os.TempDir()), 0o700); err != nil {
		return result, err
	}
	scratch, err := os.MkdirTemp(parent, "scratch")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(scratch)
	return use(scratch)
}
