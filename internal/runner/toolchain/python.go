package toolchain

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	pipSettings = []string{"index-url", "extra-index-url", "find-links", "trusted-host", "cert"}
	uvSettings  = []string{
		"index-url", "extra-index-url", "find-links", "index-strategy", "allow-insecure-host", "python-install-mirror", "python-preference",
		"index/name", "index/url", "index/default", "index/explicit", "index/format",
		"pip/index-url", "pip/extra-index-url", "pip/find-links", "pip/index-strategy",
	}
	// uvVariables has the setting that each stands for.
	uvVariables = map[string]string{
		"UV_INDEX": "url", "UV_DEFAULT_INDEX": "url", "UV_INDEX_URL": "url", "UV_EXTRA_INDEX_URL": "url", "UV_FIND_LINKS": "find-links",
		"UV_INSECURE_HOST": "allow-insecure-host", "UV_PYTHON_INSTALL_MIRROR": "python-install-mirror", "UV_INDEX_STRATEGY": "",
	}
)

// addPython takes note of one value of a setting of pip's or uv's.
func (found *setup) addPython(setting, value string) {
	switch setting {
	case "url", "index-url", "extra-index-url":
		found.Pages = append(found.Pages, pythonPage(value))
		found.Readable = append(found.Readable, localPath(value))
	case "find-links", "python-install-mirror":
		found.URLs = append(found.URLs, value)
		found.Readable = append(found.Readable, localPath(value))
	case "trusted-host", "allow-insecure-host":
		found.Unverified = append(found.Unverified, cmp.Or(hostOf(value), strings.ToLower(value)))
	}
}

// pythonPage is an index's page for pip itself, the one project that nearly every index has.
func pythonPage(index string) string { return strings.TrimSuffix(index, "/") + "/pip/" }

func pipSetup(values map[string]string) setup {
	found := setup{Env: map[string]string{}, Certificates: []string{values["cert"]}}
	for _, name := range pipSettings {
		if value := withoutLogins(values[name]); value != "" {
			found.Env["PIP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = value
			for part := range strings.FieldsSeq(value) {
				found.addPython(name, part)
			}
		}
	}
	return found
}

func (s *Set) readPip() setup { return pipSetup(s.settingsInVariables("pip_")) }

// askPip finds the settings in force for pip install.
func (s *Set) askPip(ctx context.Context) (setup, error) {
	given := s.settingsInVariables("pip_")
	if given["index-url"] != "" && !s.anyExists(given["config-file"], "~/.pip", "~/.config/pip",
		"~/Library/Application Support/pip", s.vars["XDG_CONFIG_HOME"]+"/pip", s.vars["VIRTUAL_ENV"]+"/pip.conf") {
		return setup{}, nil
	}
	pip := s.find("pip3", "pip")
	out, err := s.ask(ctx, pip, "config", "list")
	if err != nil {
		return setup{}, err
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
	return pipSetup(values), err
}

func (s *Set) readUV() setup {
	pythons := cmp.Or(s.vars["UV_PYTHON_INSTALL_DIR"], filepath.Join(s.folder("XDG_DATA_HOME", ".local/share"), "uv", "python"))
	found := s.lend(pythons, ".local/share/uv/python", "*/*")
	own := cmp.Or(s.vars["UV_CONFIG_FILE"], filepath.Join(s.folder("XDG_CONFIG_HOME", ".config"), "uv", "uv.toml"))
	found.Files = map[string]string{".config/uv/uv.toml": keptOf(s.settings(own), uvSettings, found.addPython)}
	keptOf(s.settings("/etc/uv/uv.toml"), uvSettings, found.addPython) // a job reads this one itself
	found.Env = map[string]string{}
	for variable, setting := range uvVariables {
		found.Env[variable] = withoutLogins(s.vars[variable])
		for value := range strings.FieldsSeq(strings.ReplaceAll(found.Env[variable], ",", " ")) {
			if name, rest, named := strings.Cut(value, "="); named && !strings.Contains(name, "/") {
				value = rest
			}
			found.addPython(setting, value)
		}
	}
	return found
}

func (s *Set) probeUV(ctx context.Context) setup {
	return s.probePython(ctx, probe{
		program: s.find("uv"), args: []string{"pip", "compile", "--no-python-downloads", scratchFolder + "/wanted.in"},
		files: map[string]string{"wanted.in": "pip\n"},
	})
}

func (s *Set) probePoetry(ctx context.Context) setup {
	const project = "[tool.poetry]\nname = 'probe'\nversion = '1'\ndescription = ''\nauthors = []\n[tool.poetry.dependencies]\npip = '*'\n"
	return s.probePython(ctx, probe{
		program: s.find("poetry"), args: []string{"lock", "--directory", scratchFolder},
		files: map[string]string{"pyproject.toml": project}, env: map[string]string{"POETRY_VIRTUALENVS_CREATE": "false"},
	})
}

// probePython takes each host for an index at the usual path, since a proxy is told no path.
func (s *Set) probePython(ctx context.Context, p probe) (found setup) {
	for _, origin := range s.observe(ctx, p) {
		found.Pages = append(found.Pages, pythonPage(origin+"/simple"))
	}
	return found
}
