package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"earshot/internal/lazy"
)

const askTimeout = 20 * time.Second

// noGoTelemetry keeps the go command's counters out of the user's home. GOTELEMETRY
// cannot be set, and another HOME would hide the settings that are asked for.
const noGoTelemetry = "TEST_TELEMETRY_DIR=" + os.DevNull

// settings holds each tool's answers, by the tool's own names.
type settings struct {
	golang, npm, pip map[string]string
}

func (s *Set) toolSettings(ctx context.Context) settings {
	s.Warm()
	// The go command answers at once, and nothing builds without its root.
	all := settings{golang: s.golang.get(context.WithoutCancel(ctx)), npm: s.npm.get(ctx), pip: s.pip.get(ctx)}
	if all.npm == nil {
		all.npm = s.settingsInVariables("npm_config_")
	}
	if all.pip == nil {
		all.pip = s.settingsInVariables("pip_")
	}
	return all
}

// settingsInVariables returns those that the environment gives a tool.
func (s *Set) settingsInVariables(prefix string) map[string]string {
	values := map[string]string{}
	for name, value := range s.vars {
		if setting, ok := strings.CutPrefix(strings.ToLower(name), prefix); ok && value != "" {
			values[strings.ReplaceAll(setting, "_", "-")] = value
		}
	}
	return values
}

// anyExists reports whether one of the files does. "~/" is the home folder.
func (s *Set) anyExists(files ...string) bool {
	return slices.ContainsFunc(files, func(file string) bool {
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			return exists("/", s.vars["HOME"], rest)
		}
		return file != "" && exists(file)
	})
}

func (s *Set) askGo(ctx context.Context) (map[string]string, error) {
	return s.askJSON(ctx, "go", append([]string{"env", "-json", "GOROOT", "GOMODCACHE", "GOCACHE", "GOVERSION"}, goSettings...)...)
}

// askNPM, like askPip, spares the tool's slow start where the environment names
// the registry and the user has no settings file.
func (s *Set) askNPM(ctx context.Context) (map[string]string, error) {
	given := s.settingsInVariables("npm_config_")
	if given["registry"] != "" && !s.anyExists("~/.npmrc", given["userconfig"], given["globalconfig"]) {
		return given, nil
	}
	return s.askJSON(ctx, "npm", "config", "list", "--json", "--no-update-notifier", "--cache="+os.DevNull, "--logs-dir="+os.DevNull)
}

// ask runs the first of the programs that is installed, and returns nothing if
// none is. It runs at the root, where no file that a job wrote can sway it.
func (s *Set) ask(ctx context.Context, programs []string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, program := range programs {
		for _, dir := range s.trusted {
			if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
				cmd := exec.CommandContext(ctx, path, args...)
				// A wide screen keeps pip from wrapping a URL.
				cmd.Env = append(slices.Clone(s.environ), "COLUMNS=2000", noGoTelemetry)
				cmd.Dir, cmd.WaitDelay = "/", time.Second
				return cmd.Output()
			}
		}
	}
	return nil, nil
}

func (s *Set) askJSON(ctx context.Context, program string, args ...string) (map[string]string, error) {
	out, err := s.ask(ctx, []string{program}, args...)
	if out == nil || err != nil {
		return nil, err
	}
	var values map[string]any
	err = json.Unmarshal(out, &values)
	texts := map[string]string{}
	for name, value := range values {
		switch value.(type) {
		case string, bool:
			texts[name] = fmt.Sprint(value)
		}
	}
	return texts, err
}

// askPip returns the settings in force for pip install.
func (s *Set) askPip(ctx context.Context) (map[string]string, error) {
	given := s.settingsInVariables("pip_")
	if given["index-url"] != "" && !s.anyExists(given["config-file"], "~/.pip", "~/.config/pip",
		"~/Library/Application Support/pip", s.vars["XDG_CONFIG_HOME"]+"/pip", s.vars["VIRTUAL_ENV"]+"/pip.conf") {
		return given, nil
	}
	pip := []string{"pip3", "pip"}
	out, err := s.ask(ctx, pip, "config", "list")
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, section := range []string{"global.", "install.", ":env:."} { // weakest first
		for line := range strings.Lines(string(out)) {
			if setting, ok := strings.CutPrefix(strings.TrimSpace(line), section); ok {
				name, value, _ := strings.Cut(setting, "=")
				values[name] = strings.TrimSpace(strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " "))
			}
		}
	}
	if values["index-url"] == "" {
		// Only pip's help tells its default.
		out, err = s.ask(ctx, pip, "install", "--help")
		if match := regexp.MustCompile(`(?s)--index-url <url>.*?\(default:?\s+(\S+)\)`).FindSubmatch(out); match != nil {
			values["index-url"] = string(match[1])
		}
	}
	return values, err
}

// npmRegistries returns the main registry and those of scopes, by setting.
func (t settings) npmRegistries() map[string]string {
	registries := map[string]string{}
	for name, value := range t.npm {
		if name == "registry" || strings.HasPrefix(name, "@") && strings.HasSuffix(name, ":registry") {
			registries[name] = value
		}
	}
	return registries
}

var userInfo = lazy.Regexp(`://[^/\s]*@`)

// withoutLogins removes the user and password from each URL in text.
func withoutLogins(text string) string { return userInfo().ReplaceAllString(text, "://") }
