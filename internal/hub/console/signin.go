package console

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/record"
)

// maxSignIn bounds the one form that anybody may post.
const maxSignIn = 16 << 10

// SignInLink returns an address that signs one browser in with a token's
// rights, once and within [LinkLife].
func (c *Console) SignInLink(ctx context.Context, token string) (string, error) {
	link, err := issue(ctx, c.API.DB, linkPass, token, LinkLife)
	return c.PublicURL + "/ui/sign-in?code=" + link.secret, err
}

// OwnerLink is [Console.SignInLink] for the owner or, if none can be stored, the
// address of the sign-in page.
func (c *Console) OwnerLink(ctx context.Context) string {
	link, err := c.SignInLink(ctx, c.API.Tokens.OwnerToken)
	if err != nil {
		slog.Warn("no sign-in link could be made; try `earshot console`", "error", err)
		return c.PublicURL + "/ui/"
	}
	return link
}

// knownHost defeats DNS rebinding, which needs a name that is the attacker's own.
func (c *Console) knownHost(r *http.Request) bool {
	name := hostname("//" + r.Host)
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || name != "" && (name == hostname(c.PublicURL) || name == hostname(c.URL))
}

func hostname(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.Hostname())
}

// cookie returns the session's cookie, without a value. Browsers share cookies
// between ports, so the name has the port, or two hubs would sign each other out.
func (c *Console) cookie(r *http.Request) *http.Cookie {
	behindTLS := strings.HasPrefix(c.PublicURL, "https://") && hostname("//"+r.Host) == hostname(c.PublicURL)
	return &http.Cookie{
		Name: access.SessionCookie + (&url.URL{Host: r.Host}).Port(), Path: "/ui/",
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: r.TLS != nil || behindTLS,
	}
}

// identify says whose a request is, or returns [access.ErrUnknownToken]. One
// with a bearer token has no session.
func (c *Console) identify(r *http.Request) (who access.Principal, session pass, err error) {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !bearer {
		cookie, missing := r.Cookie(c.cookie(r).Name)
		if missing != nil {
			return who, session, access.ErrUnknownToken
		}
		session = pass{sessionPass, cookie.Value}
		if token, err = session.token(c.API.DB.Read(r.Context())); err != nil {
			return who, session, err
		}
	}
	who, err = c.API.Tokens.Authenticate(r.Context(), token)
	return who, session, err
}

type signInPage struct{ Problem, Next string }

func askToSignIn(w http.ResponseWriter, status int, page signInPage) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	render(w, status, frame{view: view{Template: "signin", Title: "Sign in", Page: page}})
}

// followLink redeems a one-time link. Without one, it shows the form.
func (c *Console) followLink(w http.ResponseWriter, r *http.Request) {
	code := r.URL.Query().Get("code")
	if code == "" || r.Method == http.MethodHead {
		askToSignIn(w, http.StatusOK, signInPage{})
		return
	}
	token, err := pass{linkPass, code}.redeem(r.Context(), c.API.DB)
	if err == nil {
		err = c.beginSession(w, r, token)
	} else if _, _, unknown := c.identify(r); unknown == nil {
		// The same browser has followed its link a second time.
		err = nil
	}
	concludeSignIn(w, r, err, signInPage{Problem: "That link has been used or has expired. Each one works once."})
}

func (c *Console) pasteToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxSignIn)
	err := c.beginSession(w, r, strings.TrimSpace(r.PostFormValue("token")))
	concludeSignIn(w, r, err, signInPage{Problem: "That token is wrong or was revoked.", Next: r.PostFormValue("next")})
}

func concludeSignIn(w http.ResponseWriter, r *http.Request, err error, again signInPage) {
	switch {
	case err == nil:
		http.Redirect(w, r, ownPage(again.Next), http.StatusSeeOther)
	case errors.Is(err, access.ErrUnknownToken):
		askToSignIn(w, http.StatusUnauthorized, again)
	case record.Refused(err):
		again.Problem = err.Error()
		askToSignIn(w, http.StatusForbidden, again)
	default:
		fail(w, r, frame{}, err)
	}
}

func (c *Console) beginSession(w http.ResponseWriter, r *http.Request, token string) error {
	who, err := c.API.Tokens.Authenticate(r.Context(), token)
	if err != nil {
		return err
	}
	if err := who.Need(access.Read); err != nil {
		return err
	}
	session, err := issue(r.Context(), c.API.DB, sessionPass, token, SessionLife)
	if err != nil {
		return err
	}
	cookie := c.cookie(r)
	cookie.Value, cookie.MaxAge = session.secret, int(SessionLife.Seconds())
	http.SetCookie(w, cookie)
	return nil
}

func (c *Console) signOut(w http.ResponseWriter, v *visit) error {
	if _, err := v.session.redeem(v.Context(), c.API.DB); err != nil && !errors.Is(err, access.ErrUnknownToken) {
		return err
	}
	cookie := c.cookie(v.Request)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	http.Redirect(w, v.Request, "/ui/sign-in", http.StatusSeeOther)
	return nil
}

// ownPage returns the address if it is a page of the console, and else Home.
func ownPage(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(parsed.Path, "/ui/") || strings.Contains(parsed.Path, "..") {
		return "/ui/"
	}
	return parsed.RequestURI()
}
