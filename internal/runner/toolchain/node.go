package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"earshot/internal/lazy"
)

// pnpmSettings keep its store out of the workspace, where it goes if HOME is another mount.
const pnpmSettings = "store-dir=~/.pnpm-store\n"

func (s *Set) readNPM() setup { return npmSetup(s.settingsInVariables("npm_config_")) }

// askNPM, like askPip, spares the tool's slow start where the environment names
// the registry and the user has no settings file.
func (s *Set) askNPM(ctx context.Context) (setup, error) {
	given := s.settingsInVariables("npm_config_")
	if given["registry"] != "" && !s.anyExists("~/.npmrc", given["userconfig"], given["globalconfig"]) {
		return setup{}, nil
	}
	values, err := s.askJSON(ctx, "npm", "config", "list", "--json", "--no-update-notifier", "--cache="+os.DevNull, "--logs-dir="+os.DevNull)
	if values == nil {
		return setup{}, err
	}
	return npmSetup(values), err
}

// npmSetup passes on the main registry and those of scopes. They go in a file too,
// as some tools that share npm's settings take none from its variables.
func npmSetup(values map[string]string) setup {
	found := setup{
		Env: map[string]string{"npm_config_cafile": values["cafile"]}, Files: map[string]string{".config/pnpm/rc": pnpmSettings},
		Certificates: []string{values["cafile"]},
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if name != "registry" && (!strings.HasPrefix(name, "@") || !strings.HasSuffix(name, ":registry")) {
			continue
		}
		registry := withoutLogins(values[name])
		found.Env["npm_config_"+name], found.URLs = registry, append(found.URLs, registry)
		found.Files[".npmrc"] += name + "=" + registry + "\n"
		if values["strict-ssl"] == "false" {
			found.Unverified = append(found.Unverified, hostOf(registry))
		}
	}
	return found
}

var classicRegistry = lazy.Regexp(`(?m)^"?((?:@[\w.-]+:)?registry)"?\s+"?([^"\s]+)`)

// berrySettings has what counts of .yarnrc.yml.
type berrySettings struct {
	Registry string `yaml:"npmRegistryServer"`
	Scopes   map[string]struct {
		Registry string `yaml:"npmRegistryServer"`
	} `yaml:"npmScopes"`
	// The name of this changed with Yarn 4.
	Roots      string `yaml:"httpsCaFilePath"`
	OlderRoots string `yaml:"caFilePath"`
}

// readYarn passes on the registries of both Yarn 1 and its successors.
func (s *Set) readYarn() setup {
	found := setup{Files: map[string]string{".yarnrc": "disable-self-update-check true\n"}}
	classic := s.settings(s.folder("HOME", ""), ".yarnrc")
	if registry := s.vars["YARN_REGISTRY"]; registry != "" {
		classic += "\nregistry " + registry
	}
	for _, match := range classicRegistry().FindAllStringSubmatch(classic, -1) {
		found.URLs = append(found.URLs, s.address(match[2]))
		found.Files[".yarnrc"] += fmt.Sprintf("%q %q\n", match[1], s.address(match[2]))
	}

	var own berrySettings
	_ = yaml.Unmarshal([]byte(s.settings(s.folder("HOME", ""), ".yarnrc.yml")), &own) // the user's own Yarn fails on it too
	found.Certificates = []string{s.address(own.Roots), s.address(own.OlderRoots)}
	var scopes string
	for _, scope := range slices.Sorted(maps.Keys(own.Scopes)) {
		if address := s.address(own.Scopes[scope].Registry); address != "" {
			found.URLs, scopes = append(found.URLs, address), scopes+fmt.Sprintf("  %q:\n    npmRegistryServer: %q\n", scope, address)
		}
	}
	// Its lock file names no host, so it can do with npm's registry, which a job has in any case.
	registry := s.address(cmp.Or(s.vars["YARN_NPM_REGISTRY_SERVER"], own.Registry))
	found.URLs = append(found.URLs, registry)
	berry := fmt.Sprintf("npmRegistryServer: %q\n", cmp.Or(registry, "${npm_config_registry:-}"))
	if scopes != "" {
		berry += "npmScopes:\n" + scopes
	}
	plain := `"localhost", "127.0.0.1"`
	for _, address := range found.URLs {
		if u, err := url.Parse(address); err == nil && u.Scheme == "http" {
			plain += fmt.Sprintf(", %q", u.Hostname())
		}
	}
	found.Files[".yarnrc.yml"] = berry + "unsafeHttpWhitelist: [" + plain + "]\n"
	return found
}

// probeYarn finds Yarn 1's own registry. Lock files name it, whatever the settings say.
func (s *Set) probeYarn(ctx context.Context) setup {
	p := probe{
		program: s.find("yarn"), args: []string{"info", "yarn", "--no-default-rc"},
		env: map[string]string{"npm_config_registry": "", "COREPACK_NPM_REGISTRY": "", "COREPACK_DEFAULT_TO_LATEST": "0"},
	}
	if p.program == "" {
		p.program, p.args = s.find("corepack"), []string{"prepare", "yarn@1.0.0"}
	}
	return setup{URLs: s.observe(ctx, p)}
}

func (s *Set) readCorepack() setup {
	dir := cmp.Or(s.vars["COREPACK_HOME"], filepath.Join(s.folder("XDG_CACHE_HOME", ".cache"), "node", "corepack"))
	found := s.lend(dir, ".corepack", "v1/*/*")
	found.Files = map[string]string{".corepack/lastKnownGood.json": s.settings(dir, "lastKnownGood.json")}
	found.Env = s.passed("COREPACK_NPM_REGISTRY", "COREPACK_DEFAULT_TO_LATEST", "COREPACK_INTEGRITY_KEYS")
	if keys, set := s.vars["COREPACK_INTEGRITY_KEYS"]; set && keys == "" {
		found.Env["COREPACK_INTEGRITY_KEYS"] = "0" // which means the same, and is not dropped
	}
	found.URLs = []string{found.Env["COREPACK_NPM_REGISTRY"]}
	return found
}

// probeCorepack asks for versions so old that nobody has them.
func (s *Set) probeCorepack(ctx context.Context) (found setup) {
	for _, manager := range []string{"pnpm@1.0.0", "yarn@2.0.0"} {
		found.URLs = append(found.URLs, s.observe(ctx, probe{program: s.find("corepack"), args: []string{"prepare", manager}})...)
	}
	return found
}
