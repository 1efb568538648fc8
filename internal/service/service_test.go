package service

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const awkward = `a "b" 100% $HOME <&> \`

func TestSystemdGetsEachWordAsItIs(t *testing.T) {
	s := Service{Role: "runner", Command: []string{"/opt/earshot", "runner", awkward}, Dir: "/my repo", Path: "/bin", ConfigHome: "/c"}
	d, err := s.Definition("linux")
	for _, line := range []string{`ExecStart="/opt/earshot" "runner" "a \"b\" 100%% $$HOME <&> \\"`, "WorkingDirectory=/my repo", "KillMode=process"} {
		if err != nil || !strings.Contains(d.Text, "\n"+line+"\n") {
			t.Errorf("no line %s (%v) in\n%s", line, err, d.Text)
		}
	}
	s.Dir += "\nExecStartPre=/bin/false"
	if _, err := s.Definition("linux"); err == nil {
		t.Error("a line break was accepted")
	}
}

func TestLaunchdsCommandReadsTheEnvFile(t *testing.T) {
	s := Service{Role: "runner", Command: []string{"sh", "-c", `printf '%s|%s' "$TOKEN" "$0"`, awkward}, ConfigHome: t.TempDir()}
	d, err := s.Definition("darwin")
	if err != nil {
		t.Fatal(err)
	}
	var plist struct {
		Words []string `xml:"dict>array>string"`
	}
	if err := xml.Unmarshal([]byte(d.Text), &plist); err != nil {
		t.Fatal(err)
	}
	_ = os.Mkdir(filepath.Dir(s.EnvFile()), 0o700)
	if err := os.WriteFile(s.EnvFile(), []byte("TOKEN=made-up\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(plist.Words[0], plist.Words[1:]...).Output(); string(output) != "made-up|"+awkward {
		t.Errorf("the command printed %q (%v)", output, err)
	}
}
