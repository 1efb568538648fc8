package config

import (
	"strings"
	"testing"
)

func TestRunnerSectionsRefuseUnsafeNamesAndPaths(t *testing.T) {
	for text, want := range map[string]string{
		"[runner]\nname = 'my laptop'":           "line 2: runner.name must be letters",
		"[workspaces.'../x']\npath = '/x'":       "needs another name",
		"[workspace]\ncopy = ['../.ssh']":        "line 2: workspace.copy",
		"[workspace]\nauthor = 'Earshot'":        "line 2: workspace.author",
		"[workspace]\ntrailer = 'by {{worker}}'": "line 2: workspace.trailer",
		"[workspace]\ncopy = ['[']":              "line 2: workspace.copy",
	} {
		if _, err := Parse("config.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
