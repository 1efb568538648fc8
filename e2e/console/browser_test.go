// Package console drives the built binary's web console in Chromium.
package console

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// The package's tests share one browser, each with cookies of its own.
var browser struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func launch(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-sync", true),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true))
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	browser.ctx, browser.err, browser.stop = ctx, chromedp.Do(ctx), func() { cancel(); release() }
}

// patience only bounds a test that would otherwise hang.
const patience = 2 * time.Minute

// watchful runs before each page, and keeps what a page must never cause.
const watchful = `
	const keep = (what) => sessionStorage.faults = (sessionStorage.faults ?? "") + what + "\n";
	addEventListener("securitypolicyviolation", (e) => keep("refused " + e.violatedDirective + " " + e.blockedURI));
	addEventListener("error", (e) => keep(e.message));
	addEventListener("unhandledrejection", (e) => keep(e.reason));
	window.alert = () => keep("a script from the content ran");
	window.confirm = (question) => { sessionStorage.asked = question; return true; };`

// A tab is one person's window.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
}

func newTab(t *testing.T, w *rig.World) *tab {
	t.Helper()
	path := testenv.Program(t, "chromium")
	if browser.once.Do(func() { launch(path) }); browser.err != nil {
		t.Fatal(browser.err)
	}
	ctx, cancel := chromedp.NewContext(browser.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(cancel)
	if _, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watchful}); err != nil {
		t.Fatal(err)
	}
	b := &tab{t, ctx, w.URL}
	b.look(1280, 800, "light")
	t.Cleanup(func() {
		if faults := b.eval(`sessionStorage.faults ?? ""`); faults != "" {
			t.Errorf("the pages caused:\n%s", faults)
		}
	})
	return b
}

// signedIn returns a tab on Home, by way of the link that the command prints.
func signedIn(t *testing.T, w *rig.World) *tab {
	t.Helper()
	b := newTab(t, w)
	b.do(chromedp.Navigate(strings.TrimSpace(w.MustRun("console"))))
	b.await(`document.body.dataset.stream === "live"`)
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) look(width, height int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.url + "/ui/" + path))
}

// eval returns an expression's value as text. While a page loads, it has none.
func (b *tab) eval(format string, args ...any) string {
	for i, arg := range args {
		quoted, _ := json.Marshal(arg)
		args[i] = string(quoted)
	}
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(format, args...)+")"))
	if err != nil {
		return "failed: " + err.Error()
	}
	return value
}

func (b *tab) await(format string, args ...any) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.eval(`document.readyState === "complete" && !!(`+format+`)`, append([]any{}, args...)...) != "true"; {
		if time.Now().After(deadline) {
			b.t.Fatalf("waited in vain for %s with %q, on a page that says:\n%.3000s", format, args, b.eval(`document.body.innerText`))
		}
		time.Sleep(40 * time.Millisecond)
	}
}

// see waits until some element that matches shows a phrase.
func (b *tab) see(selector, phrase string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll(%s)].some((e) => e.textContent.includes(%s))`, selector, phrase)
}

// click waits for an element that shows a phrase, and clicks it unless something covers it.
func (b *tab) click(selector, phrase string) {
	b.t.Helper()
	b.await(`((e) => {
		e?.scrollIntoView({block: "center"});
		const box = e?.getClientRects()[0], top = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
		return e?.contains(top) && (top.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true})), true);
	})([...document.querySelectorAll(%s)].find((e) => e.textContent.includes(%s)))`, selector, phrase)
}

// write types into a field, key by key. A carriage return is Enter.
func (b *tab) write(selector, keys string) {
	b.t.Helper()
	b.await(`(document.querySelector(%s)?.focus(), document.activeElement.matches(%[1]s))`, selector)
	b.press(keys)
}

// press types wherever the focus is. Each key is one event with its text, as a
// real one is, so that a page can keep it from being typed.
func (b *tab) press(keys string) {
	b.t.Helper()
	for _, key := range keys {
		event := input.DispatchKeyEventParams{Type: "keyDown", Key: string(key), Text: string(key)}
		if name, special := map[rune]string{'\r': "Enter", '\t': "Tab"}[key]; special {
			event.Key, event.WindowsVirtualKeyCode = name, int64(key)
		}
		if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event); err != nil {
			b.t.Fatal(err)
		}
	}
}
