package runner_test

import (
	"strings"
	"testing"

	"earshot/internal/link"
)

// guidesOver returns the texts that come with a read of a file, with a star after each that has changed.
func (r *rig) guidesOver(path string) string {
	r.t.Helper()
	result, err := r.File(r.t.Context(), link.FileRequest{Fence: r.fence(), Op: link.ReadFile, Path: path})
	check(r.t, err)
	var texts []string
	for _, guide := range result.Guides {
		texts = append(texts, strings.TrimSpace(guide.Text)+map[bool]string{true: "*"}[guide.Changed])
	}
	return strings.Join(texts, ",")
}

const localSetUp = `mkdir -p web/ui .claude/skills/mine .claude/commands
	printf 'CLAUDE.local.md\n.claude/\nnode_modules/\nbuild/\nprivate.md\n' >.gitignore
	echo root >AGENTS.md; echo web >web/AGENTS.md; touch web/ui/x; ln -s web/ui short; git add .; git commit -qm guides
	echo local >CLAUDE.local.md; echo ui >web/ui/CLAUDE.local.md; echo '{}' >.claude/settings.json; echo PRIVATE >private.md
	printf -- '---\ndescription: Mine\n---\nDo it.' >.claude/skills/mine/SKILL.md; echo 'echo ran' >.claude/skills/mine/run.sh
	echo 'See @a.txt and @private.md' >.claude/commands/look.md`

func TestIgnoredGuidesAndSkillsCountAndAreNotDelivered(t *testing.T) {
	r := newRig(t, newRepo(t, localSetUp+"; echo local "+madeUpKey+" >CLAUDE.local.md"), "")
	told := r.prepare(link.PrepareRequest{Fresh: true}).Guidance
	equal(t, told.Guides[0].Text+told.Guides[1].Text+strings.Join(told.Folders, " ")+told.Skills[0].Name, "root\nlocal \nweb web/uimine")
	equal(t, r.worker(`sh .claude/skills/mine/run.sh; ls .claude; git status --short
		for d in web/node_modules/p web/build web/new; do mkdir -p $d; echo other >$d/AGENTS.md; touch $d/x; done`), "ran\nskills")
	for path, want := range map[string]string{
		"web/ui/x": "web,ui", "short/x": "web,ui", r.clone() + "/web/ui/x": "web,ui", "a.txt": "", "web/AGENTS.md": "",
		"web/node_modules/p/x": "web", "web/build/x": "web", "web/new/x": "web,other*",
	} {
		equal(t, path+":"+r.guidesOver(path), path+":"+want)
	}
	lacks(t, r.deliver().Notice, "CLAUDE")
	equal(t, strings.Join(r.diff().Files, " "), "web/new/AGENTS.md web/new/x")

	text, err := r.Expand(t.Context(), link.ExpandRequest{Name: "look"})
	check(t, err)
	contains(t, text, "one\ntwo")
	lacks(t, text, "PRIVATE")

	stranger := r.as("wkr_two").prepare(link.PrepareRequest{Outside: true}).Guidance
	equal(t, len(stranger.Guides)+len(stranger.Skills), 1)
}

func TestAWorkspaceInASubfolderHasTheGuidesAboveIt(t *testing.T) {
	r := newRig(t, newRepo(t, localSetUp)+"/web", "")
	told, paths := r.prepare(link.PrepareRequest{}).Guidance, ""
	for _, guide := range told.Guides {
		paths += guide.Path + " "
	}
	equal(t, paths+strings.Join(told.Folders, " "), "../AGENTS.md ../CLAUDE.local.md AGENTS.md ui")
	equal(t, r.guidesOver("ui/x"), "ui")
	skill, err := r.Skill(t.Context(), link.SkillRequest{Fence: r.fence(), Name: "mine"})
	check(t, err)
	contains(t, skill.Text, "../.claude/skills/mine/")
}

func TestASkillThatOnlyAPersonMayChooseComesWithItsFiles(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	sh(t, home, `for s in one two; do d=.agents/skills/$s; mkdir -p $d; echo "echo $s" >$d/run.sh
		printf -- '---\ndescription: Ship\ndisable-model-invocation: true\n---\nsh "${CLAUDE_SKILL_DIR}/run.sh"' >$d/SKILL.md; done`)
	r := newRig(t, newRepo(t, ""), "")
	equal(t, len(r.prepare(link.PrepareRequest{Command: "one"}).Guidance.Skills), 0)
	_, err := r.Skill(t.Context(), link.SkillRequest{Fence: r.fence(), Name: "two"})
	refused(t, err, "no skill")
	equal(t, r.worker("ls ~/.agents/skills"), "one")
	text, err := r.Expand(t.Context(), link.ExpandRequest{Name: "two", Worker: r.id})
	check(t, err)
	equal(t, r.worker(strings.Split(text, "\n")[2]), "two")
}
