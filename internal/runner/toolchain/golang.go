package toolchain

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

var goSettings = []string{
	"GOPROXY", "GOSUMDB", "GOFLAGS", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOTOOLCHAIN", "GOEXPERIMENT", "GOINSECURE",
}

// noGoTelemetry keeps the go command's counters out of the user's home. GOTELEMETRY
// cannot be set, and another HOME would hide the settings that are asked for.
const noGoTelemetry = "TEST_TELEMETRY_DIR=" + os.DevNull

// goEnv is what `go env` says, and nil where there is no Go.
type goEnv map[string]string

// goEnv always waits: the go command answers at once, and nothing builds without its root.
func (s *Set) goEnv() goEnv { return s.golang.get(context.Background()) }

func (s *Set) askGo(ctx context.Context) (map[string]string, error) {
	return s.askJSON(ctx, "go", append([]string{"env", "-json", "GOROOT", "GOMODCACHE", "GOCACHE", "GOVERSION"}, goSettings...)...)
}

func (s *Set) readGo() setup {
	golang := s.goEnv()
	if golang == nil {
		return setup{}
	}
	found := setup{Env: map[string]string{}, URLs: golang.urls()}
	for _, name := range goSettings {
		found.Env[name] = withoutLogins(golang[name])
	}
	found.Env["GOFLAGS"] = strings.TrimSpace(found.Env["GOFLAGS"] + " -modcacherw") // so that the cache can be removed
	// This part of the user's module cache can serve as a proxy.
	if dir := filepath.Join(golang["GOMODCACHE"], "cache", "download"); filepath.IsAbs(dir) && exists(dir) {
		found.Env["GOPROXY"] = (&url.URL{Scheme: "file", Path: dir}).String() + "," + found.Env["GOPROXY"]
		found.Readable = []string{dir}
	}
	return found
}

// urls returns the module proxies and the checksum database.
func (g goEnv) urls() (urls []string) {
	places := strings.FieldsFunc(g["GOPROXY"], func(r rune) bool { return r == ',' || r == '|' })
	if fields := strings.Fields(g["GOSUMDB"]); len(fields) > 1 { // name[+key] [url]
		places = append(places, fields[1])
	} else if len(fields) == 1 {
		name, _, _ := strings.Cut(fields[0], "+")
		places = append(places, name)
	}
	for _, place := range places {
		switch place = strings.TrimSpace(place); {
		case strings.Contains(place, "://"):
			urls = append(urls, withoutLogins(place))
		case place != "direct" && place != "off":
			urls = append(urls, "https://"+place)
		}
	}
	return urls
}
