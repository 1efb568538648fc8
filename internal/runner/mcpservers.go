package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"earshot/internal/config"
	"earshot/internal/disk"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/mcpclient"
	"earshot/internal/runner/workspace"
)

// hungAfter is how long a server gets to show that it still answers.
const hungAfter = 5 * time.Second

// serverHolder names the lease of one server for one Worker or job.
func serverHolder(server, user string) string { return "mcp_" + server + "-" + user }

// userOf returns the Worker or job on whose behalf a lease is held.
func userOf(holder string) string {
	if !strings.HasPrefix(holder, "mcp_") {
		return holder
	}
	return holder[strings.LastIndex(holder, "-")+1:]
}

// useServer returns a user's own connection to a server. Release it after use.
func (r *Runner) useServer(ctx context.Context, name, user string) (*openServer, error) {
	holder := serverHolder(name, user)
	if s := r.servers.use(holder); s != nil {
		return s, nil
	}
	section, err := r.mcpServer(name)
	if err != nil {
		return nil, err
	}
	options, revoke := mcpclient.Options{Name: name}, func() {}
	if section.Command != "" {
		options.Command = func(lent context.Context) (*exec.Cmd, error) {
			cmd, release, err := r.serverCommand(name, holder)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(lent, release)
			return cmd, nil
		}
	} else if revoke, err = r.reach(ctx, section, holder, &options); err != nil {
		return nil, fmt.Errorf("MCP server %s: %w", name, err)
	} else if section.TakesLogin() {
		revoke = r.addLogin(user, &options, revoke)
	}
	return r.servers.add(&openServer{Client: mcpclient.New(options), holder: holder, user: user, revoke: revoke}), nil
}

func (r *Runner) resolved(ctx context.Context, section config.MCPServer) (config.MCPServer, error) {
	return section.Resolved(func(reference string) (string, error) { return r.options.Resolver.Resolve(ctx, reference) })
}

// serverCommand confines a server on stdio, in a folder that outlasts it and that
// all its holders share. Its lease is renewed until release is called.
func (r *Runner) serverCommand(name, holder string) (cmd *exec.Cmd, release func(), err error) {
	if r.options.Config.MCP[name].Withheld() {
		return nil, nil, fmt.Errorf(`its env or args name a secret, and by default no program holds one. `+
			`In [mcp.%s], the owner can name the key under credentials instead, or set expose = "env"`, name)
	}
	section, err := r.resolved(r.life, r.options.Config.MCP[name])
	if err := cmp.Or(err, disk.CheckID("mcp_"+name)); err != nil {
		return nil, nil, err
	}
	req := confine.Request{
		Argv: append([]string{section.Command}, section.Args...), Readable: slices.Clone(section.ReadPaths), Patient: true,
		Terms: broker.Terms{Holder: holder, Credentials: section.Credentials},
	}
	if filepath.IsAbs(section.Command) {
		req.Readable = append(req.Readable, section.Command)
	}
	for _, variable := range slices.Sorted(maps.Keys(section.Env)) {
		req.Env = append(req.Env, variable+"="+section.Env[variable])
	}
	r.learnSecrets(r.life)
	private := r.workspaces.Private("servers", "mcp_"+name)
	release = r.confiner.Keep(holder)
	// It has the read paths and the services of the default workspace.
	command, err := r.confine(r.life, workspace.Place{Private: private, Tree: private, Dir: private}, req)
	if err != nil {
		release()
		return nil, nil, err
	}
	cmd = exec.Command(command.Argv[0], command.Argv[1:]...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = command.Env, command.Dir, &syscall.SysProcAttr{Setsid: true}
	return cmd, release, nil
}

// reach fills in the way to a server over HTTP, and returns what closes it.
func (r *Runner) reach(ctx context.Context, section config.MCPServer, holder string, options *mcpclient.Options) (func(), error) {
	section, err := r.resolved(ctx, section)
	if err != nil {
		return nil, err
	}
	options.URL, options.Header = section.URL, http.Header{}
	for name, value := range section.Headers {
		options.Header.Set(name, value)
	}
	address, _ := url.Parse(section.URL) // Resolved has checked it.
	terms := broker.Terms{Holder: holder, Credentials: section.Credentials}
	if len(terms.Credentials) == 0 {
		if address.Scheme == "http" {
			// It is on loopback, where the broker goes only for a credential.
			direct := &http.Transport{}
			options.Transport = direct
			return direct.CloseIdleConnections, nil
		}
		terms.Named = []string{address.Host}
	}
	options.Transport = broker.NewTransport(r.confiner.Broker, terms)
	return r.confiner.Keep(holder), nil
}

// dropIfHung makes sure that a server which left a call unanswered does not do
// the same to every later one.
func (r *Runner) dropIfHung(s *openServer) {
	limited, cancel := context.WithTimeout(r.life, hungAfter)
	defer cancel()
	if _, err := s.Tools(limited); err != nil {
		r.servers.drop(func(other *openServer) bool { return other == s })
	}
}
