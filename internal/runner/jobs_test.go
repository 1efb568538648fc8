package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"earshot/internal/link"
	"earshot/internal/record"
)

func TestJobsGetACleanEnvironment(t *testing.T) {
	t.Setenv("MODEL_KEY", "for the hub only")
	t.Setenv("PIP_INDEX_URL", "http://sam@127.0.0.1:1/simple")
	t.Setenv("CFLAGS", "-DKEY="+madeUpKey)
	t.Setenv("LANG", "C.UTF-8")
	r := newRig(t, t.TempDir(), "")
	r.prepare(link.PrepareRequest{})
	env := r.worker("env; touch $HOME/kept $TMPDIR/kept")
	for _, name := range []string{"MODEL_KEY=", "sam@", "\nCFLAGS="} {
		lacks(t, env, name)
	}
	contains(t, env, "LANG=C.UTF-8")
	r.worker("test -e $HOME/kept")
}

func TestCredentialsAreHiddenFromJobsOutputAfterARotation(t *testing.T) {
	r := newRig(t, t.TempDir(), "[credentials.PAY]\nvalue = 'env:PAY'\nurl = 'https://pay.example'\nheader = 'X-Key: {{value}}'\nallow = ['GET /']")
	for n := range 2 {
		value := fmt.Sprint(strings.Repeat("lime", 4), n)
		t.Setenv("PAY", value)
		_, output := r.run(link.JobSpec{InPlace: true, Command: "echo " + value})
		lacks(t, output, value)
		contains(t, output, "PAY")
	}
}

func TestNamedJobsGetArgumentsAsArguments(t *testing.T) {
	args := []string{"a b", "$(echo no); *"}
	for command, want := range map[string]string{
		`printf '<%s>'`:                      "<a b><$(echo no); *>",
		"printf '<%s>'\n":                    "<a b><$(echo no); *>",
		`printf '<%s>' "$@" end`:             "<a b><$(echo no); *><end>",
		`printf '<%s>' "it's ${1}"`:          "<it's a b>",
		`printf '<%s>' '$1' "\$2" 'x "$@" '`: `<$1><$2><x "$@" ><a b><$(echo no); *>`,
	} {
		r := newRig(t, t.TempDir(), fmt.Sprintf("[jobs.show]\ncommand = %q", command))
		_, output := r.run(link.JobSpec{InPlace: true, Name: "show", Command: "ignored", Args: args})
		equal(t, output, want)
	}
}

func TestNamedJobHasItsOwnTimeout(t *testing.T) {
	r := newRig(t, t.TempDir(), "[jobs.slow]\ncommand = 'sleep 600'\ntimeout = '20ms'")
	state, _ := r.run(link.JobSpec{InPlace: true, Name: "slow"})
	equal(t, state.Reason, record.ReasonTimedOut)
}

func TestBadJobsAreRefused(t *testing.T) {
	r := newRig(t, t.TempDir(), "[jobs.ends]\ncommand = 'true;'")
	for want, spec := range map[string]link.JobSpec{
		"empty":                   {Command: " "},
		"NUL":                     {Command: "a\x00"},
		"write it to a file":      {Command: strings.Repeat("x", 200<<10)},
		"it has: ends":            {Name: "other"},
		"ends takes no arguments": {Name: "ends", Args: []string{"date"}},
		"has no clone":            {Command: "true", Worker: "wkr_other"},
		"no workspace":            {Command: "true", Workspace: "other"},
	} {
		spec.ID = "job_bad"
		refused(t, r.StartJob(t.Context(), spec), want)
	}
}
