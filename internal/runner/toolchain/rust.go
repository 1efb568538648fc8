package toolchain

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
)

// cargoPage is where an index says which host has its crates.
const cargoPage = "/config.json"

var cargoSettings = []string{
	"source/*/replace-with", "source/*/registry", "source/*/directory", "source/*/local-registry",
	"registries/*/index", "registries/*/protocol", "registry/default", "http/cainfo",
}

func (s *Set) readCargo() setup {
	found := setup{Env: map[string]string{}}
	note := func(key, value string) {
		switch index, sparse := strings.CutPrefix(value, "sparse+"); {
		case sparse:
			found.Pages = append(found.Pages, strings.TrimSuffix(index, "/")+cargoPage)
		case key == "registry" || key == "index":
			found.URLs = append(found.URLs, index)
		case key == "cainfo":
			found.Certificates = append(found.Certificates, value)
		case key == "directory" || key == "local-registry":
			found.Readable = append(found.Readable, value)
		}
	}
	dir := s.folder("CARGO_HOME", ".cargo")
	text := cmp.Or(s.settings(dir, "config"), s.settings(dir, "config.toml"))
	found.Files = map[string]string{".cargo/config.toml": keptOf(text, cargoSettings, note)}
	for name, value := range s.vars {
		if strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			found.Env[name] = withoutLogins(value)
			note("index", found.Env[name])
		}
	}
	note("cainfo", s.vars["CARGO_HTTP_CAINFO"])
	return found
}

func (s *Set) probeCargo(ctx context.Context) (found setup) {
	const manifest = "[package]\nname = 'probe'\nversion = '1.0.0'\n[lib]\npath = 'lib.rs'\n[dependencies]\nlibc = '*'\n[workspace]\n"
	for _, origin := range s.observe(ctx, probe{
		program: s.find("cargo"), args: []string{"fetch", "--manifest-path", scratchFolder + "/Cargo.toml"},
		files: map[string]string{"Cargo.toml": manifest, "lib.rs": "\n"},
	}) {
		found.Pages = append(found.Pages, origin+cargoPage)
	}
	return found
}

func (s *Set) readRustup() setup {
	dir := s.folder("RUSTUP_HOME", ".rustup")
	found := s.lend(filepath.Join(dir, "toolchains"), ".rustup/toolchains", "*")
	found.Files = map[string]string{".rustup/settings.toml": s.settings(dir, "settings.toml")}
	found.Env = s.passed("RUSTUP_DIST_SERVER", "RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL")
	found.URLs = []string{found.Env["RUSTUP_DIST_SERVER"]}
	return found
}

func (s *Set) probeRustup(ctx context.Context) setup {
	return setup{URLs: s.observe(ctx, probe{program: s.find("rustup"), args: []string{"toolchain", "install", "1.8.0", "--no-self-update"}})}
}
