package console

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
)

// TestEveryPageFitsAPhone also saves pictures of each page, light and dark and
// at both widths, if EARSHOT_SCREENSHOTS names a folder.
func TestEveryPageFitsAPhone(t *testing.T) {
	t.Parallel()
	m := newMorning(t)
	m.Expect(http.StatusCreated, http.MethodPost, "/notes", map[string]string{"text": "Money is rounded half to even, as agreed in thr_pr_1."})
	b := signedIn(t, m.World)
	b.see("#needs", "POST")
	b.click("button", "Dismiss")
	b.see("h1", "2 things need you")
	b.see("#running", "sh release.sh · compiling")
	if bare := b.eval(`[...document.querySelectorAll(".latest")].filter((e) => e.textContent.trim().endsWith("·")).length`); bare != "0" {
		t.Errorf("%s rows end in a separator", bare)
	}
	b.open(m.fixed.ID)
	pages := map[string]string{
		"home": "", "threads": "threads", "thread": "thr_pr_1", "report": m.fixed.Report.ID, "work": "work",
		"worker": m.fixed.ID, "running": m.building.ID, "job": m.building.Jobs[0], "diff": "diff/" + m.fixed.ID,
		"step":   b.eval(`document.querySelector(".step").id.slice("row-".length)`),
		"memory": "memory", "credentials": "credentials", "runners": "runners", "cost": "cost", "signin": "sign-in",
	}
	folder := os.Getenv("EARSHOT_SCREENSHOTS")
	for name, path := range pages {
		b.look(375, 760, "light")
		b.open(path)
		if over := b.eval(`document.documentElement.scrollWidth - document.documentElement.clientWidth`); over != "0" {
			t.Errorf("%s is %s pixels too wide for a phone", name, over)
		}
		if unnamed := b.eval(`[...document.querySelectorAll("input:not([type=hidden]), textarea")].filter((e) => !e.ariaLabel && !e.labels.length).length`); unnamed != "0" {
			t.Errorf("%s has %s fields with no label", name, unnamed)
		}
		if folder != "" {
			b.photograph(filepath.Join(folder, name))
		}
	}
}

func (b *tab) photograph(prefix string) {
	for device, width := range map[string]int64{"desktop": 1280, "phone": 375} {
		for _, scheme := range []string{"light", "dark"} {
			b.look(width, 860, scheme)
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			if err == nil {
				err = os.WriteFile(prefix+"-"+device+"-"+scheme+".png", picture, 0o644)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
