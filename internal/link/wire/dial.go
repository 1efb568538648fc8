package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"earshot/internal/link"
	"earshot/internal/public"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	dialTimeout = 10 * time.Second
	firstWait   = 100 * time.Millisecond
	longestWait = 5 * time.Second
	// stableAfter is how long a link must last for its loss to be a new trouble.
	stableAfter = 5 * time.Second
)

// A Dialer keeps a runner connected to a hub.
type Dialer struct {
	hubs   []*url.URL
	header http.Header
	client *http.Client
}

// Options says whom to dial, and as whom.
type Options struct {
	// Hubs has the URLs of hubs of one store, which are tried in turn.
	Hubs            []string
	Token, Identity string
	// CAFile, if set, has the only certificates that may vouch for a hub.
	CAFile string
}

// NewDialer checks the options, and dials nothing yet.
func NewDialer(o Options) (*Dialer, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	d := &Dialer{
		header: http.Header{"Authorization": {"Bearer " + o.Token}, versionHeader: {Version}, identityHeader: {o.Identity}},
		// A redirect could lead the token to another host, or out of TLS.
		client: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	for _, address := range o.Hubs {
		hub, err := parseHub(address)
		if err != nil {
			return nil, err
		}
		d.hubs = append(d.hubs, hub)
	}
	if len(d.hubs) == 0 {
		return nil, errors.New("name the hub with --hub URL")
	}
	if o.CAFile != "" {
		certificates, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, fmt.Errorf("%s has no certificate in PEM form", o.CAFile)
		}
	}
	return d, nil
}

func parseHub(address string) (*url.URL, error) {
	hub, err := url.Parse(address)
	schemes := map[string]string{"https": "https", "wss": "https", "http": "http", "ws": "http"}
	if err != nil || schemes[hub.Scheme] == "" || hub.Hostname() == "" || hub.User != nil {
		return nil, errors.New("the hub's address must be a URL such as https://earshot.example.com, with no password in it")
	}
	hub.Scheme = schemes[hub.Scheme]
	if hub.Scheme == "http" && !public.Loopback(hub.Hostname()) {
		return nil, fmt.Errorf("%s is plain HTTP to another machine, "+
			"which would expose the token and let anyone on the way run commands here; use https://", hub)
	}
	return hub, nil
}

// Ports returns the ports at which hubs with these URLs listen, once each. The
// host is not looked at, as any name may lead to this machine.
func Ports(hubs ...string) (ports []int) {
	usual := map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}
	for _, address := range hubs {
		hub, err := url.Parse(address)
		if err != nil {
			continue
		}
		if port, _ := strconv.Atoi(cmp.Or(hub.Port(), usual[hub.Scheme])); port > 0 && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// Serve answers the hub's calls until ctx ends, and dials again whenever the
// link is lost. It fails only when a hub refuses the runner for good.
func (d *Dialer) Serve(ctx context.Context, runner link.Runner) error {
	wait, reported := firstWait, map[*url.URL]string{}
	for turn := 0; ; turn++ {
		hub := d.hubs[turn%len(d.hubs)]
		var welcomed time.Time
		err := d.serveOnce(ctx, hub, runner, func(name string) {
			welcomed = time.Now()
			clear(reported)
			slog.Info("connected", "hub", hub.String(), "runner", record.Line(name, 100))
		})
		if ctx.Err() != nil {
			return nil
		}
		if goodbye, ok := errors.AsType[*Goodbye](err); ok && goodbye.Final {
			return fmt.Errorf("%s refused this runner: %w", hub, err)
		}
		if reported[hub] != err.Error() {
			reported[hub] = err.Error()
			slog.Warn("not connected; jobs go on, and the hub is tried again", "hub", hub.String(), "error", err)
		}
		if !welcomed.IsZero() && time.Since(welcomed) > stableAfter {
			wait = firstWait
		}
		if !sleep.For(ctx, wait-rand.N(wait/2)) {
			return nil
		}
		wait = min(2*wait, longestWait)
	}
}

func (d *Dialer) serveOnce(ctx context.Context, hub *url.URL, runner link.Runner, welcomed func(string)) error {
	dialling, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	options := &websocket.DialOptions{HTTPClient: d.client, HTTPHeader: d.header}
	socket, resp, err := websocket.Dial(dialling, hub.JoinPath(Path).String(), options) //nolint:bodyclose // The library closes it.
	if err != nil {
		return explain(resp, err)
	}
	return answer(newEnd(ctx, socket), runner, welcomed)
}

// explain takes only a hub's own refusal as final. Any other may be from a
// proxy, or from a hotel's sign-in page.
func explain(resp *http.Response, err error) error {
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return fmt.Errorf("%w; if the hub's certificate is from your own authority, name that with --ca-file", err)
	}
	var problem struct{ Detail string }
	isProblem := resp != nil && resp.Body != nil && resp.Header.Get("Content-Type") == "application/problem+json"
	if !isProblem || json.NewDecoder(resp.Body).Decode(&problem) != nil {
		return err
	}
	return &Goodbye{Reason: problem.Detail, Final: resp.StatusCode/100 == 4 && resp.StatusCode != http.StatusTooManyRequests}
}

// answer is the runner's end of a link. It returns why the link ended, which
// cancels the calls under way.
func answer(e *end, runner link.Runner, welcomed func(name string)) error {
	var cancels sync.Map // call ID to context.CancelFunc
	slots := make(chan struct{}, MaxCalls)
	return e.readFrames(func(f frame) {
		switch {
		case f.Goodbye != nil:
			e.fail(f.Goodbye)
		case f.Welcome != "":
			welcomed(f.Welcome)
		case f.Cancel:
			if cancel, ok := cancels.Load(f.ID); ok {
				cancel.(context.CancelFunc)()
			}
		case f.Call != nil && len(slots) == cap(slots):
			busy := link.Failure(link.ErrAway)
			e.tell(frame{ID: f.ID, Outcome: &busy})
		case f.Call != nil:
			slots <- struct{}{}
			ctx, cancel := context.WithCancel(e.ctx)
			cancels.Store(f.ID, cancel)
			go func() {
				defer func() { cancels.Delete(f.ID); cancel(); <-slots }()
				reply(ctx, e, f.ID, link.Perform(ctx, runner, *f.Call))
			}()
		}
	})
}

func reply(ctx context.Context, e *end, id uint64, outcome link.Outcome) {
	data, err := encode(frame{ID: id, Outcome: &outcome})
	if err != nil {
		outcome = link.Failure(err)
		e.tell(frame{ID: id, Outcome: &outcome})
		return
	}
	_ = e.send(ctx, data)
}
