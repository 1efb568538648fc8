package cli

import (
	"strings"
	"testing"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		if !cmd.Hidden && !strings.Contains(cmd.Example, "earshot "+cmd.Name()) {
			t.Errorf("the help of %s has no example of it", cmd.Name())
		}
	}
}
