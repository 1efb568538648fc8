package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"earshot/internal/hub/attach"
)

// An Upload is a file that came with an event, and that its service still keeps.
type Upload struct {
	Name string `json:"name"`
	// Size is zero if the service does not say.
	Size int64 `json:"size,omitempty"`
	// URL and Ref tell the channel where to find it. They are stored, so they hold no secret.
	URL string `json:"url,omitempty"`
	Ref string `json:"ref,omitempty"`
}

// A Downloader fetches the [Event.Uploads] of its own events. The hub asks only
// once the event is stored, and only if it is to reach an agent.
type Downloader interface {
	// Download is tried again after any error but a [Permanent] one. The last
	// error is shown to the agent in the file's place.
	Download(ctx context.Context, upload Upload) ([]byte, error)
}

// Why [Fetch] gives no file.
var (
	ErrSignIn   = errors.New("a sign-in page came in its place")
	ErrTooLarge = errors.New(attach.TooLarge)
)

// Fetch gets a file from an address that the channel has found to be its
// service's own. The token, if there is one, goes to that host alone.
func Fetch(ctx context.Context, address, token string, size int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, Permanent{errors.New("its address is malformed")}
	}
	request.Header.Set("User-Agent", "earshot")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{CheckRedirect: Redirect}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // without the URL, which may be signed
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if status := response.StatusCode; status != http.StatusOK {
		err = fmt.Errorf("%s answered %d %s", request.URL.Host, status, http.StatusText(status))
		if status < 500 && status != http.StatusTooManyRequests {
			err = Permanent{err}
		}
		return nil, err
	}
	return readFile(response, size)
}

func readFile(response *http.Response, size int64) ([]byte, error) {
	if response.ContentLength > attach.MaxSize {
		return nil, Permanent{ErrTooLarge}
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, attach.MaxSize+1))
	if err != nil {
		return nil, err
	} else if len(data) > attach.MaxSize {
		return nil, Permanent{ErrTooLarge}
	}
	// A page that someone uploaded is served as a download, or has the size that was announced.
	page := strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") || strings.HasPrefix(http.DetectContentType(data), "text/html")
	if page && response.Header.Get("Content-Disposition") == "" && int64(len(data)) != size {
		return nil, Permanent{ErrSignIn}
	}
	return data, nil
}

// Redirect is an [http.Client.CheckRedirect] that is stricter than Go's rule,
// which keeps a token for a subdomain and for another port.
func Redirect(next *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case len(via) > 5:
		return errors.New("too many redirects")
	case next.Method != first.Method:
		return http.ErrUseLastResponse
	case first.URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("a redirect leaves https")
	case next.URL.Host != first.URL.Host:
		next.Header.Del("Authorization")
		next.Header.Del("Referer") // it may be a signed address
	}
	return nil
}
