// Package service writes the file with which systemd or launchd keeps an
// Earshot process running for one user.
//
// Start at [Service.Definition]. Under either, a restart leaves running jobs
// alone, and secrets come from a file of their own, not from the definition.
package service

import (
	"encoding/xml"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"
)

// A Service is one command to keep running.
type Service struct {
	// Role is up, hub or runner, and Command the whole command line.
	Role    string
	Command []string
	// Dir is the working folder, and Path the PATH that jobs get.
	Dir, Path string
	// Home and ConfigHome are the user's folders.
	Home, ConfigHome string
}

// A Definition is a service as one system wants it.
type Definition struct {
	File, Text string
	// Start and Stop are the commands that turn it on and off for good.
	Start, Stop string
}

// EnvFile has the NAME=value lines that the service starts with.
func (s Service) EnvFile() string { return filepath.Join(s.ConfigHome, "earshot", s.Role+".env") }

// Definition returns the service for "linux" or "darwin".
func (s Service) Definition(system string) (Definition, error) {
	for _, word := range append([]string{s.Dir, s.Path, s.Home, s.ConfigHome}, s.Command...) {
		if strings.ContainsFunc(word, unicode.IsControl) {
			return Definition{}, fmt.Errorf("%q has a control character, which a service's file cannot hold", word)
		}
	}
	if system == "darwin" {
		return s.launchd(), nil
	}
	return s.systemd(), nil
}

func (s Service) systemd() Definition {
	// Every setting expands %, and the command expands $ too.
	plain := strings.NewReplacer("%", "%%").Replace
	quoted := func(word string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(plain(word)) + `"`
	}
	words := []string{quoted(s.Command[0])}
	for _, word := range s.Command[1:] {
		words = append(words, quoted(strings.ReplaceAll(word, "$", "$$")))
	}
	name := "earshot-" + s.Role
	return Definition{
		File:  filepath.Join(s.ConfigHome, "systemd", "user", name+".service"),
		Start: "systemctl --user daemon-reload && systemctl --user enable --now " + name + " && loginctl enable-linger",
		Stop:  "systemctl --user disable --now " + name,
		Text: fmt.Sprintf(`[Unit]
Description=Earshot (%s)

[Service]
ExecStart=%s
WorkingDirectory=%s
Environment=%s
EnvironmentFile=-%s
Restart=on-failure
RestartSec=5
# Jobs outlive a restart, and one that runs out of memory ends alone.
KillMode=process
OOMPolicy=continue

[Install]
WantedBy=default.target
`, s.Role, strings.Join(words, " "), plain(s.Dir), quoted("PATH="+s.Path), plain(s.EnvFile())),
	}
}

// withEnvFile does what launchd has no setting for.
const withEnvFile = `set -a; if [ -f "$0" ]; then . "$0"; fi; exec "$@"`

func (s Service) launchd() Definition {
	text := func(value string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(value))
		return "<string>" + escaped.String() + "</string>"
	}
	var words string
	for _, word := range append([]string{"/bin/sh", "-c", withEnvFile, s.EnvFile()}, s.Command...) {
		words += "    " + text(word) + "\n"
	}
	label := "earshot." + s.Role
	return Definition{
		File:  filepath.Join(s.Home, "Library", "LaunchAgents", label+".plist"),
		Start: "launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/" + label + ".plist",
		Stop:  "launchctl bootout gui/$(id -u)/" + label,
		Text: fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key>%s
  <key>ProgramArguments</key>
  <array>
%s  </array>
  <key>WorkingDirectory</key>%s
  <key>EnvironmentVariables</key><dict><key>PATH</key>%s</dict>
  <key>StandardErrorPath</key>%s
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
`, text(label), words, text(s.Dir), text(s.Path), text(filepath.Join(s.Home, "Library", "Logs", label+".log"))),
	}
}
