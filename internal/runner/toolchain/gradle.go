package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// gradleQuestion prints where Gradle downloads from, once the user's init scripts have run.
const gradleQuestion = `
repositories { mavenCentral(); gradlePluginPortal(); google() }
tasks.create('hosts').doLast {
  def stock = [ArtifactRepositoryContainer.MAVEN_CENTRAL_URL, ArtifactRepositoryContainer.GOOGLE_URL]
  def given = gradle.settings
  def shared = given.hasProperty('dependencyResolutionManagement') ? given.dependencyResolutionManagement.repositories : [];
  [repositories, buildscript.repositories, given.pluginManagement.repositories, shared].each { list ->
    list.findAll { it instanceof MavenArtifactRepository }.each {
      println((stock.contains(it.url.toString()) || it.name.startsWith('Gradle Central') ? 'host ' : 'mirror ') + it.url)
    }
  }
  println 'host ' + tasks.getByName('wrapper').distributionUrl
}
`

const gradleScript = ".gradle/init.d/mirrors.gradle"

// gradleMirrors puts the user's repositories ahead of a build's own. A project that
// names none is left so, or it would lose those of its settings.
const gradleMirrors = `def first = { list ->
  [%s].reverse().each { address ->
    def mirror = list.maven { url = address }
    if (mirror.hasProperty('allowInsecureProtocol')) mirror.allowInsecureProtocol = true
    list.remove(mirror)
    list.addFirst(mirror)
  }
}
beforeSettings {
  it.pluginManagement.repositories.gradlePluginPortal()
  first(it.pluginManagement.repositories)
  if (it.hasProperty('dependencyResolutionManagement')) first(it.dependencyResolutionManagement.repositories)
}
allprojects {
  first(buildscript.repositories)
  afterEvaluate { if (!repositories.empty) first(repositories) }
}
`

func (s *Set) gradleHome() string { return s.folder("GRADLE_USER_HOME", ".gradle") }

func (s *Set) readGradle() setup {
	dists := filepath.Join(s.gradleHome(), "wrapper", "dists")
	found := s.lend(dists, ".gradle/wrapper/dists", "*/*/*")
	// A company's own distribution may have logins in its init.d.
	found.Readable = matching(dists, "*/*/*/bin", "*/*/*/lib", "*/*/*.ok")
	if len(s.gradleScripts()) == 0 {
		found.Files = map[string]string{gradleScript: ""}
	}
	return found
}

// gradleScripts returns the user's init scripts, which is where Gradle's mirrors are set.
func (s *Set) gradleScripts() []string {
	return slices.DeleteFunc(matching(s.gradleHome(), "init.gradle", "init.gradle.kts", "init.d/*.gradle", "init.d/*.gradle.kts"),
		func(script string) bool { return !s.trusts(script) })
}

// askGradle runs the scripts, which are programs and hold logins, so jobs get only the addresses.
func (s *Set) askGradle(ctx context.Context) (found setup, _ error) {
	program := s.find("gradle", s.gradleHome()+"/wrapper/dists/*/*/*/bin/gradle")
	properties := s.settings(s.gradleHome(), "gradle.properties")
	args, inputs := []string{"--quiet", "--offline", "--no-daemon", "hosts"}, []string{gradleQuestion, properties}
	for _, script := range s.gradleScripts() {
		args, inputs = append(args, "--init-script", script), append(inputs, s.settings(script))
	}
	lines := s.remembered(ctx, program, inputs, func(ctx context.Context, scratch string) (lines []string, err error) {
		err = errors.Join(
			os.WriteFile(filepath.Join(scratch, "settings.gradle"), nil, 0o600),
			os.WriteFile(filepath.Join(scratch, "build.gradle"), []byte(gradleQuestion), 0o600),
			os.WriteFile(filepath.Join(scratch, "gradle.properties"), []byte(properties+"\norg.gradle.configuration-cache=false\n"), 0o600))
		if err != nil {
			return nil, err
		}
		environ := append(s.trustedOnly(s.environ), "GRADLE_USER_HOME="+scratch, "JAVA_TOOL_OPTIONS="+briefJava)
		out, err := run(ctx, environ, program, append(args, "--project-dir", scratch)...)
		for line := range strings.Lines(string(out)) {
			if kind, url, _ := strings.Cut(strings.TrimSpace(line), " "); (kind == "host" || kind == "mirror") && hostOf(url) != "" {
				lines = append(lines, kind+" "+withoutLogins(url))
			}
		}
		return lines, err
	})
	var mirrors []string
	for _, line := range lines {
		kind, url, _ := strings.Cut(line, " ")
		found.URLs = append(found.URLs, url)
		if quoted := "'" + strings.ReplaceAll(url, "'", "%27") + "'"; kind == "mirror" && !slices.Contains(mirrors, quoted) {
			mirrors = append(mirrors, quoted)
		}
	}
	if len(mirrors) > 0 {
		found.Files = map[string]string{gradleScript: fmt.Sprintf(gradleMirrors, strings.Join(mirrors, ", "))}
	}
	return found, nil
}
