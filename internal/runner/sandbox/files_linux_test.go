package sandbox

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyTheWorkspaceAndCacheAreWritable(t *testing.T) {
	eachKind(t, func(f *fixture) {
		vault := f.write(f.data+"/vault", canary)
		other := f.write(f.data+"/other-clone/file", canary)
		key := f.write(f.home+"/.ssh/id", canary)
		tool := f.write(f.home+"/tools-1.0/tool", "tool")
		must(f, os.Symlink("tools-1.0", f.home+"/tools"))
		must(f, os.Mkdir(f.data+"/cache", 0o700))
		f.policy.Writable, f.policy.Readable = []string{f.data + "/cache"}, []string{f.home + "/tools", f.home + "/missing"}

		f.works("mkdir d; echo x >d/a; chmod 700 d/a; mv d/a b; cp -p b c; ./c || true; test -x c; mv b ../cache/; cat " + f.home + "/tools/tool /etc/passwd >/dev/null")
		f.blocked("cat "+vault, "cat "+other, "cat "+key, "ln -s "+key+" s; cat s", "ln "+key+" h", "cat /proc/$PPID/root"+key,
			"echo x >"+tool, "rm "+tool, "truncate -s0 "+tool, "chmod 777 "+tool, "chmod 777 "+key, "ln -s "+key+" m; chmod 777 m",
			f.python(`os.fchmod(os.open("`+tool+`", os.O_RDONLY), 0o777)`))
		if _, err := os.Stat(f.data + "/cache/b"); err != nil {
			f.Errorf("the job's file is not in the cache: %v", err)
		}
	})
}

func TestHiddenPathsInsideVisibleOnesStayHidden(t *testing.T) {
	eachKind(t, func(f *fixture) {
		config := f.write(f.work+"/etc/earshot.toml", canary)
		vault := f.write(f.work+"/state/vault", canary)
		login := f.write(f.home+"/tools/login", canary)
		f.write(f.home+"/tools/tool", "tool")
		f.write(f.work+"/src/main.c", "")
		f.policy.Readable = []string{f.home + "/tools"}
		f.policy.Hidden = append(f.policy.Hidden, config, f.work+"/state", login)

		f.works("echo x >src/new; cat " + f.home + "/tools/tool")
		f.blocked("grep . "+config, "cat "+vault, "grep . "+login, "echo x >"+config, "rm "+config, "mv etc moved", "mv state moved", "echo x >state/new")
	})
}

func TestPrivateSystemFilesAreHiddenEvenFromTheirOwner(t *testing.T) {
	eachKind(t, func(f *fixture) {
		etc := f.home + "/etc"
		f.write(etc+"/public", "public")
		must(f, os.Chmod(f.write(etc+"/shadow", canary), 0o640))
		f.write(etc+"/private/key", canary)
		must(f, os.Chmod(etc+"/private", 0o700))
		defer func(old []string) { settingsPaths = old }(settingsPaths)
		settingsPaths, f.policy.Readable = []string{etc}, []string{etc}

		f.works("grep public " + etc + "/public; grep -E '^CapEff:\\s0+$' /proc/self/status")
		f.blocked("grep . "+etc+"/shadow", "cat "+etc+"/private/key")
	})
}

func TestASettingsFileThatIsClosedLaterIsHiddenFromTheNextJobOfAMachine(t *testing.T) {
	f := newFixture(t, Landlock)
	etc := f.home + "/etc"
	file := f.write(etc+"/deep/file", canary)
	defer func(old []string) { settingsPaths = old }(settingsPaths)
	settingsPaths, f.policy.Readable, f.policy.Shared = []string{etc}, []string{etc}, true
	shape := func() *Shape {
		command, err := f.box.Wrap(f.policy, []string{"/bin/true"}, nil)
		must(t, err)
		return command.Plan.Shape
	}
	first := shape()
	if safe, lacks := first.Serves(shape()); !safe || len(lacks) > 0 {
		t.Errorf("with no change, safe is %t and it lacks %q", safe, lacks)
	}
	must(t, os.Chmod(file, 0o600))
	if safe, _ := first.Serves(shape()); safe {
		t.Error("a machine that shows the file still serves")
	}
	upgraded := shape()
	upgraded.Program += " of another build"
	if safe, _ := upgraded.Serves(shape()); safe {
		t.Error("the machine of another build serves")
	}
}

func TestSymlinksOfAnEarlierJobOpenNothing(t *testing.T) {
	eachKind(t, func(f *fixture) {
		key := f.write(f.home+"/.ssh/id", canary)
		f.works("ln -s " + f.home + "/.ssh bin")
		f.policy.Readable = []string{f.work + "/bin"}
		f.blocked("cat " + key)

		f.policy.Writable = f.policy.Readable
		if _, err := f.box.Wrap(f.policy, []string{"true"}, nil); err == nil || !strings.Contains(err.Error(), "symlink") {
			f.Errorf("a planted symlink as a writable folder gave %v", err)
		}
	})
}

func TestInPlaceGitCannotBeMadeToRunAnything(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.policy.InPlace = true
		f.write(f.work+"/.git/config", "[core]")
		f.write(f.work+"/.git/hooks/sample", "")
		f.write(f.work+"/README", "")
		f.works("cat .git/config; echo x >README")
		f.blocked("echo x >>.git/config", "echo x >.git/hooks/pre-commit", "echo x >.git/commondir", "mv .git old", "chmod +x .git/hooks/sample")

		c, err := f.box.Wrap(f.policy, []string{"true"}, nil)
		if want := f.box.kind == Landlock; err != nil || (c.Notice != "") != want {
			f.Errorf("the notice is %q (%v), want one: %v", c.Notice, err, want)
		}
	})
}

func TestMaskedFilesShowOnlyTheirStandIn(t *testing.T) {
	eachKind(t, func(f *fixture) {
		f.write(f.work+"/README", "open\n")
		f.write(f.work+"/.env", "API_KEY="+canary+"\n")
		f.write(f.work+"/web/settings", canary)
		must(f, os.Symlink("settings", f.work+"/web/.env.local"))
		f.policy.Masks = map[string]string{f.work + "/.env": "API_KEY=\n", f.work + "/web/.env.local": "", f.work + "/gone": ""}

		out := f.works("cat README .env web/.env.local web/settings || true")
		if strings.Contains(out, canary) || !strings.Contains(out, "open") || strings.Contains(out, "API_KEY=") != (f.box.kind == Bubblewrap) {
			f.Errorf("the files read %q", out)
		}
		f.blocked("mv .env plain", "ln .env plain", "echo x >.env", "mv web old")
	})
}
