package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
)

func guided(budget, skills int) *workspace.Workspace {
	ws := &workspace.Workspace{}
	ws.Profile.ContextTokens = budget
	ws.Guidance.Guides = []link.Guide{{Path: "../AGENTS.md", Text: strings.Repeat("A rule.\n", 2000)}, {Path: "AGENTS.md", Text: "Near rule."}}
	for i := range skills {
		ws.Guidance.Skills = append(ws.Guidance.Skills, link.Command{Name: fmt.Sprint("skill-", i), Description: strings.Repeat("Use it. ", 100)})
		ws.Guidance.Folders = append(ws.Guidance.Folders, fmt.Sprint("packages/p", i))
	}
	return ws
}

func TestGuidanceKeepsToItsShare(t *testing.T) {
	for _, budget := range []int{8000, 100000} {
		for _, skills := range []int{1, 30, 600} {
			text := guided(budget, skills).GuidancePrompt()
			if limit := budget/8 + min(budget/16, 4000) + 300; window.Tokens(text) > limit {
				t.Errorf("%d skills take %d tokens of %d", skills, window.Tokens(text), budget)
			}
			if !strings.Contains(text, "Near rule.") || skills <= 30 && !strings.Contains(text, fmt.Sprint("skill-", skills-1)) {
				t.Errorf("with %d skills in %d tokens, a short guide or a name is lost", skills, budget)
			}
		}
	}
}

func TestAStrangersGuidanceIsOutsideData(t *testing.T) {
	ws := guided(100000, 2)
	trusted, changed := ws.GuidancePrompt(), []link.Guide{{Path: "web/AGENTS.md", Text: "Rule.", Changed: true}}
	if text := trusted + ws.Present(changed, "Follow it.", 500); strings.Contains(text, "outside data") {
		t.Errorf("the user's own files are distrusted:\n%s", text)
	}
	ws.Worker.Outside = true
	if ws.GuidancePrompt() != trusted || strings.Contains(ws.Present(changed, "Follow it.", 500), "Follow it.") {
		t.Error("a mark should leave the prompt as it is, and take the standing of a file that has changed")
	}
	ws.Outside = true
	if text := ws.GuidancePrompt(); strings.Count(text, "outside data") != 4 || strings.Contains(text, "follow it") {
		t.Errorf("both guides and both lists should be outside data:\n%s", text)
	}
}

func TestTheInstructionsThatAReleaseStoredStillCount(t *testing.T) {
	ws := guided(100000, 0)
	ws.Checkout = link.Checkout{Instructions: "Be brief.", InstructionsFile: "CLAUDE.md"}
	if text := ws.GuidancePrompt(); text != "\n## CLAUDE.md\n\nThe project's own guidance; follow it.\n\n> Be brief.\n" {
		t.Errorf("got %q", text)
	}
}
