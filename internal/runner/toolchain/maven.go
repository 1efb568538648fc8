package toolchain

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/html/charset"
)

// mavenStart is read by mvn and by mvnw. The proxy goes in as the installation's
// settings, so that it holds for a project that brings settings of its own.
const mavenStart = `[ -z "$EARSHOT_MAVEN_PROXY" ] || set -- "$@" -gs "$EARSHOT_MAVEN_PROXY"` + "\n"

// mavenSettings has what a job gets of settings.xml. Servers and properties hold logins.
type mavenSettings struct {
	XMLName  xml.Name      `xml:"settings"`
	Mirrors  []mavenMirror `xml:"mirrors>mirror"`
	Profiles []struct {
		ID           string            `xml:"id"`
		ByDefault    bool              `xml:"activation>activeByDefault"`
		Repositories []mavenRepository `xml:"repositories>repository"`
		Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
	Active       []string `xml:"activeProfiles>activeProfile"`
	PluginGroups []string `xml:"pluginGroups>pluginGroup"`
}

type mavenMirror struct {
	ID      string `xml:"id"`
	Of      string `xml:"mirrorOf"`
	URL     string `xml:"url"`
	Blocked bool   `xml:"blocked,omitempty"`
}

// mavenNowhere is the address of a mirror that serves only to block others, or to undo that.
const mavenNowhere = "0.0.0.0:80"

type mavenRepository struct {
	ID        string       `xml:"id"`
	URL       string       `xml:"url"`
	Releases  *mavenPolicy `xml:"releases"`
	Snapshots *mavenPolicy `xml:"snapshots"`
}

type mavenPolicy struct {
	Enabled string `xml:"enabled,omitempty"`
}

func (s *Set) mavenWrappers() string {
	return filepath.Join(s.folder("MAVEN_USER_HOME", ".m2"), "wrapper", "dists")
}

// findMaven falls back on one that the user's mvnw has installed.
func (s *Set) findMaven() string {
	return s.find("mvn", s.mavenWrappers()+"/*/*/bin/mvn", s.mavenWrappers()+"/*/*/*/bin/mvn")
}

func (s *Set) readMaven() setup {
	var settings mavenSettings
	program, _ := filepath.EvalSymlinks(s.findMaven()) // without one there is only the user's file
	for _, text := range []string{s.settings(s.folder("HOME", ""), ".m2/settings.xml"), s.settings(program, "../../conf/settings.xml")} {
		earlier := settings.Mirrors
		settings.Mirrors = nil
		decoder := xml.NewDecoder(strings.NewReader(text))
		decoder.CharsetReader = charset.NewReaderLabel
		_ = decoder.Decode(&settings) // each adds to the lists, as far as it is well formed
		// The user's mirror replaces the installation's of the same ID.
		settings.Mirrors = append(earlier, slices.DeleteFunc(settings.Mirrors, func(later mavenMirror) bool {
			return slices.ContainsFunc(earlier, func(m mavenMirror) bool { return m.ID == later.ID })
		})...)
	}
	found := s.lend(s.mavenWrappers(), ".m2/wrapper/dists", "*/*/*")
	found.Env = s.passed("MVNW_REPOURL")
	note := func(place *string) {
		*place = s.address(*place)
		found.URLs, found.Readable = append(found.URLs, *place), append(found.Readable, localPath(*place))
	}
	for i := range settings.Mirrors {
		mirror := &settings.Mirrors[i]
		if mirror.Blocked || hostOf(strings.TrimSpace(mirror.URL)) == mavenNowhere {
			mirror.URL = withoutLogins(mirror.URL)
			continue
		}
		note(&mirror.URL)
		// The wrapper reads no settings, and the repository that it names may be closed.
		if of := strings.Split(mirror.Of, ","); slices.Contains(of, "central") || slices.Contains(of, "*") || slices.Contains(of, "external:*") {
			found.Env["MVNW_REPOURL"] = cmp.Or(found.Env["MVNW_REPOURL"], strings.TrimSuffix(mirror.URL, "/"))
		}
	}
	for _, profile := range settings.Profiles {
		for _, repositories := range [][]mavenRepository{profile.Repositories, profile.Plugins} {
			for i := range repositories {
				note(&repositories[i].URL)
			}
		}
	}
	found.URLs = append(found.URLs, found.Env["MVNW_REPOURL"])
	settings.XMLName = xml.Name{}
	text, _ := xml.MarshalIndent(settings, "", "  ") // it holds only texts and flags
	found.Files = map[string]string{".m2/settings.xml": string(text) + "\n", ".mavenrc": mavenStart}
	return found
}

// probeMaven lets it try each of its repositories in turn.
func (s *Set) probeMaven(ctx context.Context) setup {
	return setup{URLs: s.observe(ctx, probe{program: s.findMaven(), args: []string{"--batch-mode", "test.probe:probe:1:run"}, whole: true})}
}

// mavenProxy returns settings that hold no login, since jobs with other leases can
// share a home folder. Maven fills in no variable in a port.
func mavenProxy(schemes []string, proxy *url.URL, direct string) string {
	var proxies strings.Builder
	for _, protocol := range schemes {
		fmt.Fprintf(&proxies, "<proxy><id>earshot-%s</id><protocol>%[1]s</protocol><host>%s</host><port>%s</port>"+
			"<username>${env.EARSHOT_PROXY_USER}</username><password>${env.EARSHOT_PROXY_PASSWORD}</password>"+
			"<nonProxyHosts>%s</nonProxyHosts></proxy>\n", protocol, proxy.Hostname(), proxy.Port(), direct)
	}
	return "<settings><proxies>\n" + proxies.String() + "</proxies></settings>\n"
}
