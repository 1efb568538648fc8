package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestAPatchThatWouldWriteAMarkerIsSpoiled(t *testing.T) {
	marker := "[redacted" + ":KEY]\n"
	if got, masked := spoilMasked("-" + marker + "+new\n"); masked || got != "-"+marker+"+new\n" {
		t.Errorf("a patch that adds no marker became %q", got)
	}
	if got, masked := spoilMasked("-old\n+" + marker); !masked || got != "-old\n!"+marker {
		t.Errorf("got %q", got)
	}
}

func TestApplyTakesAWorkerAndPerhapsACommit(t *testing.T) {
	const id = "wkr_77a2x5mcq3de"
	for args, ok := range map[string]bool{id: true, id + " 3f9c2a7": true, "": false, id + " main": false, id + " 3f9c 3f9c": false} {
		apply := applyCommand()
		new(cobra.Command).AddCommand(apply)
		if err := apply.ValidateArgs(strings.Fields(args)); (err == nil) != ok {
			t.Errorf("%q gives %v", args, err)
		}
	}
}
