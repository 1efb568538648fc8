package oauth

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const loginTime = 10 * time.Minute

// A callback is the loopback address that the browser is sent back to.
type callback struct {
	address  *url.URL
	listener net.Listener
	server   http.Server
	// over is closed at the login's end, so that the page can tell the truth.
	over      chan struct{}
	succeeded bool
}

// listen takes a free port, unless the redirect names one.
func listen(redirect string) (*callback, error) {
	address, err := url.Parse(cmp.Or(redirect, "http://127.0.0.1:0/callback"))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address.Host)
	if err != nil {
		return nil, fmt.Errorf("wait for the browser: %w; free that port, or change redirect_url", err)
	}
	if redirect == "" {
		address.Host = listener.Addr().String()
	}
	return &callback{address: address, listener: listener, over: make(chan struct{})}, nil
}

func (c *callback) close() {
	close(c.over)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx) // A browser's spare connection is not worth more of a wait.
	c.server.Close()
	c.listener.Close()
}

// await sends the person to an address, and returns the query of the first answer with this state.
// Others do not end the wait, as any page or program can send one.
func (c *callback) await(ctx context.Context, address, state string, person Person) (url.Values, error) {
	answers, wrong := make(chan url.Values, 1), make(chan struct{})
	accept := func(answer url.Values) bool {
		if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(state)) != 1 {
			return false
		}
		select {
		case answers <- answer:
		default:
		}
		return true
	}
	c.server.ReadHeaderTimeout, c.server.MaxHeaderBytes = requestTime, 64<<10
	c.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, text := http.StatusBadRequest, "This is not the answer to the login that Earshot is waiting for."
		if r.URL.Path == cmp.Or(c.address.Path, "/") && accept(r.URL.Query()) {
			text = "The login failed. The terminal says why."
			if <-c.over; c.succeeded {
				status, text = http.StatusOK, "Earshot is logged in. You can close this page."
			}
		}
		w.Header().Set("Cache-Control", "no-store")
		http.Error(w, text, status) // It writes plain text that no browser takes for a page.
	})
	go func() { _ = c.server.Serve(c.listener) }()
	person.Open(address)
	go func() {
		for lines := bufio.NewScanner(person.Pasted); lines.Scan(); {
			line := strings.Trim(lines.Text(), " \t\"'<>")
			// The address to visit has the state too.
			if answer := queryIn(line); line == "" || !answer.Has("code_challenge") && accept(answer) {
				continue
			}
			select {
			case wrong <- struct{}{}:
			case <-c.over:
				return
			}
		}
	}()
	for late := time.After(loginTime); ; {
		select {
		case answer := <-answers:
			return answer, nil
		case <-wrong:
			person.Tell("That is not the answer to this login. Paste the whole address, which begins with " + c.address.String())
		case <-late:
			return nil, fmt.Errorf("no answer came within %.0f minutes; run the command again", loginTime.Minutes())
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// queryIn takes an address without its scheme too, as some browsers show it.
func queryIn(address string) url.Values {
	address, _, _ = strings.Cut(address, "#")
	_, query, _ := strings.Cut(address, "?")
	values, _ := url.ParseQuery(query) // What is left is judged by its state.
	return values
}
