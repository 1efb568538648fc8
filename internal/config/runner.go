package config

import (
	"cmp"
	"maps"
	"net/netip"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/public"
)

// Runner is the [runner] section.
type Runner struct {
	Name     string `toml:"name"`
	Priority int    `toml:"priority"`
	MaxJobs  int    `toml:"max_jobs"`
	// Credentials are those that a hub may grant. Nil means all.
	Credentials []string `toml:"credentials"`
	// Hosts are allowed for good. Once loaded, each has its port.
	Hosts []string `toml:"hosts"`
	// PackageCacheMB bounds the downloads that jobs share. With 0 none are kept.
	PackageCacheMB int64 `toml:"package_cache_mb"`
}

func (r *Runner) Check(c *Checker) {
	r.Name = cmp.Or(r.Name, "local")
	if !plainName.MatchString(r.Name) {
		c.Fail("name", "must be %s", plainNameRule)
	}
	c.atLeast("max_jobs", &r.MaxJobs, 1, 8)
	if _, written := c.config.Lines[c.table+".package_cache_mb"]; !written && r.PackageCacheMB == 0 {
		r.PackageCacheMB = 5 << 10
	} else if r.PackageCacheMB < 0 || r.PackageCacheMB > 1<<30 {
		c.Fail("package_cache_mb", "is %d; it must be from 0, which keeps nothing, to %d", r.PackageCacheMB, 1<<30)
	}
	for _, name := range r.Credentials {
		if _, known := c.config.Credentials[name]; !known && c.config.Broker.Socket == "" {
			c.Fail("credentials", "has %q, but there is no [credentials.%s]", name, name)
		}
	}
	for i, host := range r.Hosts {
		u, err := url.Parse("https://" + strings.ToLower(host))
		if err != nil || !strings.EqualFold(u.Host, host) || !public.Name(strings.TrimSuffix(u.Hostname(), ".")) {
			c.Fail("hosts", `has %q; use a public host such as "docs.example.com", with its port unless that is 443, `+
				`and list a local one under the workspace's services`, host)
			continue
		}
		r.Hosts[i] = public.HostPort(u.Scheme, u.Host)
	}
}

// plainName is safe as a folder's name, in a URL and in a prompt.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

const plainNameRule = `letters, digits, "_", "." and "-", with a letter or digit first`

// Workspace is the [workspace] section or a [workspaces.NAME] one.
type Workspace struct {
	Path      string            `toml:"path"`
	Setup     string            `toml:"setup"`
	Copy      []string          `toml:"copy"`
	ReadPaths []string          `toml:"read_paths"`
	Services  map[string]string `toml:"services"`
	// Author replaces the user's git identity in Workers' commits.
	Author string `toml:"author"`
	// Trailer is nil if it is left to [Workspace.TrailerOf].
	Trailer *string `toml:"trailer"`
}

var (
	authorForm  = lazy.Regexp(`^([^<>[:cntrl:]]*[^<>[:cntrl:] ]) *<([^<>[:cntrl:] ]+)>$`)
	trailerForm = lazy.Regexp(`^[A-Za-z0-9-]+: +[^[:cntrl:] ][^[:cntrl:]]*$`)
)

// AuthorParts returns the name and the address in Author, which are empty if it is not set.
func (w *Workspace) AuthorParts() (name, email string) {
	if parts := authorForm().FindStringSubmatch(w.Author); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// TrailerOf returns the line that ends a Worker's commit messages, or "" for none.
func (w *Workspace) TrailerOf(workerID string) string {
	if w.Trailer == nil {
		return "Earshot-Worker: " + workerID
	}
	return strings.ReplaceAll(*w.Trailer, "{{worker}}", workerID)
}

func (w *Workspace) Check(c *Checker) {
	if w.Author != "" && !authorForm().MatchString(w.Author) {
		c.Fail("author", `is %q; give a name and an address, such as "Earshot <earshot@example.com>"`, w.Author)
	}
	if trailer := w.TrailerOf("wkr"); trailer != "" && !trailerForm().MatchString(trailer) {
		c.Fail("trailer", `is %q; use one line such as "Assisted-by: Earshot {{worker}}", or "" for none`, *w.Trailer)
	}
	if w.Path == "" && w != &c.config.Workspace {
		c.Fail("", "needs a path")
	}
	if !plainName.MatchString(c.name) {
		c.Fail("", "needs another name: %s", plainNameRule)
	}
	w.Path = c.path(w.Path)
	for i, readable := range w.ReadPaths {
		w.ReadPaths[i] = c.path(readable)
	}
	for _, name := range slices.Sorted(maps.Keys(w.Services)) {
		if address := w.Services[name]; !isService(address) {
			c.Fail("services", `has %s = %q; use a loopback address such as "127.0.0.1:5432" or a socket's absolute path, `+
				`and forward a remote service to a local port`, name, address)
		}
	}
	for _, pattern := range w.Copy {
		if _, err := path.Match(pattern, ""); err != nil || !filepath.IsLocal(pattern) || path.Clean(pattern) == "." {
			c.Fail("copy", `has %q; use a path or pattern inside the workspace, such as "config/*.json"`, pattern)
		}
	}
}

func isService(address string) bool {
	parsed, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	return err == nil && parsed.Addr().IsLoopback() && parsed.Port() != 0 || filepath.IsAbs(strings.TrimPrefix(address, "unix:"))
}

// Job is a [jobs.NAME] section, which gives Workers the tool start_NAME.
type Job struct {
	Command     string   `toml:"command"`
	Description string   `toml:"description"`
	Timeout     Duration `toml:"timeout"`
	// Ask is nil if it is left to [Job.Asks].
	Ask *bool `toml:"ask"`
	// Credentials names those with expose = "env" whose real values the job gets.
	Credentials []string `toml:"credentials"`
}

// Asks reports whether each run is held until a person approves it. By default
// that is so for a job with a real value, whose code a Worker can edit.
func (j Job) Asks() bool {
	if j.Ask == nil {
		return len(j.Credentials) > 0
	}
	return *j.Ask
}

// jobName keeps start_NAME within what every provider takes as a tool's name.
var jobName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,58}$`)

func (j *Job) Check(c *Checker) {
	if !jobName.MatchString(c.name) || c.name == "job" {
		c.Fail("", `needs another name: up to 58 letters, digits, "_" and "-", and not "job"`)
	}
	if j.Command == "" {
		c.Fail("", "needs a command")
	}
	for _, name := range j.Credentials {
		if !c.config.Credentials[name].Exposed() {
			c.Fail("credentials", `has %q, which is no credential with expose = "env"; grant the others under [worker]`, name)
		}
	}
}
