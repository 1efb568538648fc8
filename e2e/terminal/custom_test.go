package terminal

import (
	"testing"

	"earshot/e2e/rig"
)

func TestTheWorkspacesCommandsOnATerminal(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: addsAFile(), Files: map[string]string{".claude/commands/spec.plan.md": "Plan it" + hostile}})
	s := sit(t, w.Command("chat"))
	s.ready()
	s.types("/help\r")
	s.sees("/spec.plan", "Plan it")
	s.types("/spek\r")
	s.sees("/spek: that is not a command")
	s.types("/sp\tnow\r")
	s.sees("/spec.plan now", "Added a file.")
}
