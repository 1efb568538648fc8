package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

func TestALinkWorksOnceAndIsNoCookie(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		s := newSite(t, db)
		link, err := s.SignInLink(t.Context(), s.owner)
		if err != nil {
			t.Fatal(err)
		}
		_, code, _ := strings.Cut(link, "code=")
		visitor{site: s, cookie: "earshot_session7411=" + code}.page("", http.StatusUnauthorized)

		cookie, err := http.ParseSetCookie(s.request(link, nil).Header().Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/ui/" {
			t.Fatalf("the cookie is %v, %v", cookie, err)
		}
		if again := s.request(link, nil); again.Code != http.StatusUnauthorized {
			t.Errorf("a second use got %d", again.Code)
		}
		rows, err := store.All(db.Read(t.Context()), func(row store.Row) (string, error) {
			var hash, token string
			err := row.Scan(&hash, &token)
			return hash + token, err
		}, `SELECT hash, token FROM console_passes`)
		if err != nil || len(rows) != 1 || strings.Contains(rows[0], cookie.Value) || strings.Contains(rows[0], s.owner) {
			t.Errorf("stored %q, %v", rows, err)
		}
	})
}

func TestASessionWorksOnAnyHubUntilItEnds(t *testing.T) {
	for name, end := range map[string]func(visitor){
		"revoked": func(v visitor) { v.write(func(tx *store.Tx) error { return access.Revoke(tx, "sam") }) },
		"expired": func(v visitor) {
			v.write(func(tx *store.Tx) error { return tx.Exec(`UPDATE console_passes SET expires = now_ms()`) })
		},
		"signed out": func(v visitor) { v.request("/ui/sign-out", url.Values{"csrf": {v.csrf}}, "Cookie", v.cookie) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, storetest.Open(t))
			v := s.signIn(s.token("sam", access.Read))
			v.site = newSite(t, s.API.DB)
			v.page("", http.StatusOK)
			end(v)
			for _, path := range []string{"", "live", "raw/trg_aaaaaaaaaaaa"} {
				v.page(path, http.StatusUnauthorized)
			}
		})
	}
}

func TestWhatIsRefused(t *testing.T) {
	s := newSite(t, storetest.Open(t))
	owner, reader := s.signIn(s.owner), s.signIn(s.token("reader", access.Read))
	message := func(more ...string) url.Values {
		form := url.Values{"thread": {"chat"}, "text": {"hello"}}
		if len(more) > 0 {
			form.Set(more[0], more[1])
		}
		return form
	}
	for name, c := range map[string]struct{ got, want int }{
		"no form token":         {owner.do("send", message("csrf", "")).Code, http.StatusForbidden},
		"another's form token":  {owner.do("send", message("csrf", reader.csrf)).Code, http.StatusForbidden},
		"another port's page":   {owner.do("send", message(), "Sec-Fetch-Site", "same-site").Code, http.StatusForbidden},
		"another origin":        {owner.do("send", message(), "Origin", "https://other.example").Code, http.StatusForbidden},
		"a missing scope":       {reader.do("send", message()).Code, http.StatusForbidden},
		"an oversized form":     {owner.do("send", message("text", strings.Repeat("x", maxForm))).Code, http.StatusUnprocessableEntity},
		"a path in an ID":       {owner.do("stop-job", url.Values{"id": {"../tokens/reader"}}).Code, http.StatusNotFound},
		"a secret on a hub":     {owner.do("set-secret", url.Values{"name": {"A"}, "value": {"b"}}).Code, http.StatusForbidden},
		"a rebound name":        {s.request("http://other.example:7411/ui/sign-in", nil).Code, http.StatusForbidden},
		"a wrong token":         {s.request("/ui/sign-in", url.Values{"token": {"no"}}).Code, http.StatusUnauthorized},
		"a runner's token":      {s.request("/ui/sign-in", url.Values{"token": {s.token("laptop", access.Runner)}}).Code, http.StatusForbidden},
		"a foreign sign-in":     {s.request("/ui/sign-in", url.Values{"token": {s.owner}}, "Sec-Fetch-Site", "cross-site").Code, http.StatusForbidden},
		"an action by GET":      {s.request("/ui/do/pause", nil, "Cookie", owner.cookie).Code, http.StatusNotFound},
		"a file that is no use": {s.request("/ui/static/..%2Ftemplates%2Fhome.html", nil).Code, http.StatusNotFound},
	} {
		if c.got != c.want {
			t.Errorf("%s: status %d, want %d", name, c.got, c.want)
		}
	}
	if page := owner.page("threads", http.StatusOK); !strings.Contains(page, "No Threads yet") {
		t.Errorf("something was sent: %s", page)
	}
}

func TestAFormWorksWithoutScriptsAndOnlyOnce(t *testing.T) {
	s := newSite(t, storetest.Open(t))
	v := s.signIn(s.owner)
	for range 2 {
		answer := v.do("send", url.Values{"thread": {"chat"}, "text": {"only once"}, "key": {"k"}}, "Referer", localURL+"/ui/work?show=jobs")
		if got := answer.Header().Get("Location"); got != "/ui/work?show=jobs" {
			t.Errorf("sent on to %q: %s", got, answer.Body)
		}
	}
	answer := s.request("/ui/", nil, "Authorization", "Bearer "+s.owner)
	if n := strings.Count(answer.Body.String(), "only once"); n != 1 || !strings.HasPrefix(answer.Header().Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the message shows %d times, under %q", n, answer.Header())
	}
}

func TestSignInLeadsOnlyToTheConsole(t *testing.T) {
	for next, want := range map[string]string{
		"/ui/cost?days=1": "/ui/cost?days=1", "https://other.example/ui/x": "/ui/x", "//other.example": "/ui/",
		`/ui/../\other.example`: "/ui/", "javascript:alert(1)": "/ui/", "": "/ui/",
	} {
		if got := ownPage(next); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}
}
