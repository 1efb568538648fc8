package guidance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"earshot/internal/link"
	"earshot/internal/redact"
)

var madeUpKey = strings.Repeat("pear", 2) + "-4417-" + strings.Repeat("oak", 3)

// plant makes a tree. A content that begins with "-> " makes a link.
func plant(t *testing.T, files map[string]string) Tree {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(name), 0o755)
		}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink && err == nil {
			err = os.Symlink(target, name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	secrets := new(redact.Set)
	secrets.Add("SHOP_KEY", madeUpKey)
	return Folder(dir, secrets.Scrubber(), nil)
}

// shown returns the paths of the guides that have a text, and all their text.
func shown(guides []link.Guide) (paths, text string) {
	for _, g := range guides {
		if g.Text != "" {
			paths, text = paths+" "+g.Path, text+g.Text+"\n"
		}
	}
	return strings.TrimSpace(paths), text
}

func TestWhatIsAnImport(t *testing.T) {
	for text, want := range map[string]string{
		"See @a.md.": "a.md", "(@a.md), **@d/b.md**": "a.md d/b.md", "- @./a.md#part\r\n- @README": "a.md README", `@my\ file.md`: "my file.md",
		"@d/up.md": "d/up.md a.md d/b.md", "参照：@a.md。": "a.md", "```\nx\n```\n@a.md": "a.md", "- list\n    - deep @a.md": "a.md",
		"@link.md @a.md": "a.md", "@code.ts": "code.ts",

		"`@a.md` ``x ` @a.md``": "", "```sh\n@a.md\n```": "", "~~~\n@a.md": "", "text\n\n    @a.md": "", "> ```\n> @a.md\n> ```": "",
		"sam@a.md": "", "`x`@a.md": "", "ask @sam or @d, use @types/node and @/lib/x": "", "<!-- @a.md -->": "",
	} {
		tree := plant(t, map[string]string{
			"CLAUDE.md": "Read: \n\n" + text, "a.md": "A @CLAUDE.md", "README": "R", "my file.md": "M", "d/b.md": "B", "d/up.md": "U @../a.md @b.md",
			"link.md": "-> a.md", "code.ts": "// @a.md",
		})
		paths, all := shown(tree.Guides([]string{"."}, nil))
		if paths != strings.TrimSpace("CLAUDE.md "+want) || strings.Contains(all, "not imported") {
			t.Errorf("%q brings %q:\n%s", text, paths, all)
		}
	}
}

func TestBothFilesCountButNoTextTwice(t *testing.T) {
	for claude, want := range map[string]string{
		"@AGENTS.md\n": "AGENTS.md", "-> AGENTS.md": "AGENTS.md", "Rule.\r\n": "AGENTS.md", "@AGENTS.md\nMore.": "AGENTS.md CLAUDE.md",
	} {
		if paths, _ := shown(plant(t, map[string]string{"AGENTS.md": "Rule.\n", "CLAUDE.md": claude}).Guides([]string{"."}, nil)); paths != want {
			t.Errorf("with %q: %q", claude, paths)
		}
	}
}

func TestImportsStayInsideAndAwayFromSecrets(t *testing.T) {
	outside := plant(t, map[string]string{"notes.md": "PRIVATE"}).Dir
	tree := plant(t, map[string]string{
		"AGENTS.md": "Key " + madeUpKey + " @out.md @dir/notes.md @" + outside + "/notes.md @~/notes.md " +
			"@../" + filepath.Base(outside) + "/notes.md @.env @env.md @conf.txt @.git/config @logo.png @pipe",
		"CLAUDE.md": "-> .env", "out.md": "-> " + outside + "/notes.md", "dir": "-> " + outside, ".env": "A=PRIVATE", "env.md": "-> .env",
		"conf.txt": "PRIVATE " + madeUpKey, ".git/config": "PRIVATE", "logo.png": "PRIVATE\x00",
	})
	if err := syscall.Mkfifo(filepath.Join(tree.Dir, "pipe"), 0o600); err != nil {
		t.Fatal(err)
	}
	paths, text := shown(tree.Guides([]string{"."}, nil))
	if paths != "AGENTS.md" || strings.Contains(text, "PRIVATE") || strings.Contains(text, madeUpKey) ||
		strings.Count(text, "not imported") != 10 {
		t.Errorf("%s:\n%s", paths, text)
	}
}

func TestImportsHaveLimits(t *testing.T) {
	files := map[string]string{"AGENTS.md": "Go @0.md", "wide/AGENTS.md": "Go"}
	for i := range 80 {
		files[fmt.Sprint(i, ".md")] = fmt.Sprintf("Then @%d.md", i+1)
		files[fmt.Sprint("wide/", i, ".md")] = strings.Repeat("word ", 8000)
		files["wide/AGENTS.md"] += fmt.Sprintf(" @%d.md", i)
	}
	tree := plant(t, files)
	if paths, text := shown(tree.Guides([]string{"."}, nil)); !strings.HasSuffix(paths, " 4.md") || !strings.Contains(text, "@5.md was not") {
		t.Errorf("%s:\n%s", paths, text)
	}
	guides := tree.Guides([]string{"wide"}, nil)
	if _, text := shown(guides); len(guides) != maxFiles || len(text) > maxGuides+8<<10 {
		t.Errorf("%d files, %d bytes", len(guides), len(text))
	}
}

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	const want = `Use when: a "fix" for #12 isn't clear`
	for _, text := range []string{
		"---\nname: x\ndescription: " + want + "\n---\nBody",
		"\uFEFF---\r\ndescription: " + want + " # why\r\nargument-hint: [a] [b]\r\n--- \r\nBody",
		"\n---\ndescription: >-\n  Use when: a \"fix\"\n  for #12 isn't clear\nmetadata:\n  description: other\n---\nBody",
		"---\ndescription: |\n\tUse when: a \"fix\"\n\tfor #12 isn't clear\n---\nBody",
		"---\ndescription:\n  Use when: a \"fix\"\n  for #12 isn't clear\n# a comment\ntools:\n- a\n---\nBody",
		"---\ndescription: \"Use when: a \\\"fix\\\" for #12\n  isn't clear\"\n---\nBody",
		"---\ndescription: 'Use when: a \"fix\" for #12 isn''t clear'\n---\nBody",
		"---\ndescription: \"" + want + "\"\n---\nBody",
		"---\n  name: x\n  Description: " + want + "\n---\nBody",
	} {
		skills := Library{Repo: plant(t, map[string]string{".agents/skills/x/SKILL.md": text})}.Skills()
		if len(skills) != 1 || skills[0].Description != want {
			t.Errorf("%q gives %+v", text, skills)
		} else if loaded, _ := skills[0].Load(nil); !strings.HasPrefix(loaded.Text, "Body\n") {
			t.Errorf("%q loads as %q", text, loaded.Text)
		}
	}
}

func headed(lines ...string) string { return "---\n" + strings.Join(lines, "\n") + "\n---\nBody" }

func TestWhichSkillsAndCommandsCount(t *testing.T) {
	home := plant(t, map[string]string{
		".claude/skills/both/SKILL.md": headed("description: home"), ".agents/skills/linked": "-> ../../dots/linked",
		"dots/linked/SKILL.md": headed("description: home @../../notes.md"), ".claude/skills/deploy/SKILL.md": headed("description: home"),
		".claude/skills/closed": "-> ../../data/closed", "data/closed/SKILL.md": headed("description: home"),
	})
	library := Library{Home: home.Dir, Hidden: []string{home.Dir, home.Dir + "/data"}, Repo: plant(t, map[string]string{
		".agents/skills/a/SKILL.md": headed("name: both", "description: repo"), ".claude/skills/a": "-> ../../.agents/skills/a",
		".claude/skills/mute/SKILL.md":   headed("name: mute"),
		".claude/skills/out":             "-> " + home.Dir + "/dots/linked",
		".claude/skills/typed/SKILL.md":  headed("name: My Skill", "description: repo", "disable-model-invocation: True # careful"),
		".claude/skills/chosen/SKILL.md": headed("description: repo", `user-invocable: "false"`),
		".claude/commands/deploy.md":     "\n# repo\nBody", ".claude/commands/x/test.md": "x", ".claude/commands/y/test.md": "y",
		".claude/commands/y/spec.plan.md": "z", ".claude/commands/empty.md": "", ".claude/commands/notes.txt": "n",
	})}
	list := func(entries []Entry) (text string) {
		for _, e := range entries {
			text += fmt.Sprintf("%s/%s/%.4s/%t ", e.Name, e.Alias, e.Description, e.ForModel)
		}
		return text
	}
	want := "both/a/repo/true chosen//repo/true My-Skill/typed/repo/false linked//home/true deploy//home/true "
	if got := list(library.Skills()); got != want {
		t.Errorf("skills: %s", got)
	}
	want = "both/a/repo/true My-Skill/typed/repo/false deploy//repo/false " +
		"x:test//x/false y:spec.plan/spec.plan/z/false y:test//y/false linked//home/true "
	if got := list(library.Commands()); got != want {
		t.Errorf("commands: %s", got)
	}
}

func TestAHomeSkillBringsNothingElse(t *testing.T) {
	home := plant(t, map[string]string{
		".claude/skills/a/SKILL.md": headed("description: a") + " @../../../notes.md", ".claude/skills/a/up": "-> ../../..",
		".claude/skills/a/bin/run": "-> ../run.sh", ".claude/skills/a/run.sh": "echo", ".claude/skills/a/key.sh": "K=" + madeUpKey,
		".claude/skills/b/SKILL.md": "-> ../../../b.md", "b.md": headed("description: b") + " @notes.md",
		".claude/skills/c": "-> ../..", "SKILL.md": headed("description: c"), "notes.md": "PRIVATE",
	})
	to := plant(t, nil)
	root, _ := to.Open()
	defer root.Close()
	for _, skill := range (Library{Repo: to, Home: home.Dir}).Skills() {
		loaded, _ := skill.Load(nil)
		if notice, err := skill.Install(root); err != nil || strings.Contains(loaded.Text, "PRIVATE") || strings.Contains(notice, "notes") {
			t.Errorf("%s: %q, %q, %v", skill.Name, loaded.Text, notice, err)
		}
	}
	var got []string
	_ = filepath.WalkDir(to.Dir, func(name string, entry os.DirEntry, _ error) error {
		if !entry.IsDir() {
			got = append(got, strings.TrimPrefix(name, to.Dir+"/.claude/skills/"))
		}
		return nil
	})
	if strings.Join(got, " ") != "a/SKILL.md a/bin/run a/run.sh b/b.md c/SKILL.md" {
		t.Errorf("copied %q", got)
	}
}

func TestArguments(t *testing.T) {
	for _, c := range [][3]string{
		{"Fix $ARGUMENTS: $2, $1.", `a "b c"`, `Fix a "b c": b c, a.`},
		{"$1|$2|$3", "it's $1", "it's|$1|"},
		{"$ARGUMENTS[1] $ARGUMENTS_FILE", "a b", "b $ARGUMENTS_FILE"},
		{"Move $0 to $1", "a b", "Move a to b"},
		{"$1 costs $100, $1.50 or $5: `awk '{print $0, $2}'`", "a", "a costs $100, $1.50 or $5: `awk '{print $0, $2}'`"},
		{"Run `gh pr view $1`", "7", "Run `gh pr view 7`"},
		{"[$ARGUMENTS]", "", "[]"},
	} {
		if got := fill(c[0], c[1]); got != c[2] {
			t.Errorf("%q with %q gives %q", c[0], c[1], got)
		}
	}
}
