package cli

import "testing"

func TestAPatchThatWouldWriteAMarkerIsSpoiled(t *testing.T) {
	marker := "[redacted" + ":KEY]\n"
	if got, masked := spoilMasked("-" + marker + "+new\n"); masked || got != "-"+marker+"+new\n" {
		t.Errorf("a patch that adds no marker became %q", got)
	}
	if got, masked := spoilMasked("-old\n+" + marker); !masked || got != "-old\n!"+marker {
		t.Errorf("got %q", got)
	}
}
