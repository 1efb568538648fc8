package cache

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/lazy"
)

const (
	// archiveLife bounds how long a version that was withdrawn or replaced is still served.
	archiveLife = 30 * 24 * time.Hour
	// longLife is more than any registry gives an index. An answer with less is checked at each use.
	longLife = 24 * time.Hour
)

var (
	// Many mirrors send no header about caching, so an archive is known by the version in its name.
	archivePath = lazy.Regexp(`([/_-]v?\d|/v?\d+\.\d+\.\d+[^/]*/)[^/]*` +
		`\.(tgz|tar\.(gz|bz2|xz|zst)|zip|whl|egg|crate|gem|nupkg|conda|[jaw]ar|pom|module|klib)(\.(sha\d+|md5|asc|metadata))?$` +
		`|/@v/v\d[^/]*\.mod$|/\d+\.\d+\.\d+[^/]*/download$`)
	movingPath = lazy.Regexp(`-SNAPSHOT|/refs/heads/|\d[^/]*(latest|nightly|\.x\b)[^/]*$|/(latest|nightly)[^/-]*/[^/]*$`)
	// pageType is that of an index whose name looks like an archive's, or of a gateway's sign-in page.
	pageType = lazy.Regexp(`(?i)^(text/html|application/(json|vnd\.(npm|pypi)))`)
	// keyHeader finds a login that the job has brought itself.
	keyHeader = lazy.Regexp(`(?i)authorization|auth$|token|key|secret|password|api$`)
	// ofOneTry are the headers that differ between two requests for the same thing.
	ofOneTry = lazy.Regexp(`(?i)^(if-.*|range|cache-control|pragma|referer|npm-session|x-request-id|trace(parent|state))$`)
)

// IsArchive reports whether an address names a file of one version of a package, which never changes.
func IsArchive(u *url.URL) bool {
	return u.RawQuery == "" && archivePath().MatchString(u.Path) && !movingPath().MatchString(u.Path)
}

// A request is what is sent on behalf of every job that asks for the same thing.
type request struct {
	url    *url.URL
	header http.Header
	from   Source
	// key is the digest of the above.
	key     string
	archive bool
	// insists says that the client wants no answer that the host has not just confirmed.
	insists bool
}

// shared returns the request to send in place of r, unless the answer would be the job's own.
func shared(r *http.Request, from Source) (request, bool) {
	q := request{url: r.URL, header: http.Header{}, from: from, archive: IsArchive(r.URL), insists: directivesOf(r.Header).wantCheck()}
	for name, values := range r.Header {
		switch {
		case len(values) == 0 || ofOneTry().MatchString(name):
		case keyHeader().MatchString(name) || name == "Cookie" && !q.archive:
			return q, false
		default:
			q.header[name] = values
		}
	}
	if q.archive {
		// All clients share one copy, so none has a say in it.
		q.header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}, "User-Agent": {"earshot"}}
	}
	q.key = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %t", q.url, q.header, from.Unverified)))
	return q, true
}

func (q request) send(ctx context.Context, header http.Header) (*http.Response, error) {
	return q.from.Transport.RoundTrip((&http.Request{Method: http.MethodGet, URL: q.url, Header: header}).WithContext(ctx))
}

// needsOwnHeaders reports whether the host might have answered r otherwise than it did q.
func (q request) needsOwnHeaders(r *http.Request, status int) bool {
	refused := status < http.StatusNotFound || status == http.StatusNotAcceptable
	return q.archive && status != http.StatusOK && (refused || r.Header.Get("Cookie") != "")
}

// keeps reports whether an answer may be given to others, and would be of use again.
func (q request) keeps(response *http.Response) bool {
	header, said := response.Header, directivesOf(response.Header)
	// An answer that ends with its connection looks whole even if it is not.
	delimited := response.ContentLength >= 0 || response.ProtoMajor > 1 || slices.Contains(response.TransferEncoding, "chunked")
	if response.StatusCode != http.StatusOK || !delimited || said.has("no-store") || said.has("private") || header.Get("Vary") == "*" {
		return false
	}
	return q.life(header) > 0 || len(conditions(header)) > 0
}

// life is how long an answer is used without asking the host.
func (q request) life(header http.Header) time.Duration {
	said := directivesOf(header)
	seconds, _ := strconv.ParseInt(said["max-age"], 10, 32) // Too many give the most.
	life := time.Duration(seconds) * time.Second
	switch {
	case said.wantCheck():
		return 0
	case q.archive && !pageType().MatchString(header.Get("Content-Type")):
		return archiveLife
	case q.insists || life < longLife && !said.has("immutable"):
		return 0
	}
	return min(life, archiveLife)
}

func (q request) fresh(h head) bool {
	age := time.Since(h.Stored)
	return age >= 0 && age < q.life(h.Header)
}

// conditions are the headers that ask whether an answer still holds.
func conditions(answer http.Header) http.Header {
	if tag := answer.Get("Etag"); tag != "" {
		return http.Header{"If-None-Match": {tag}}
	}
	// A date counts whole seconds, so it misses a second change right after the first.
	changed, err := http.ParseTime(answer.Get("Last-Modified"))
	if sent, _ := http.ParseTime(answer.Get("Date")); err != nil || sent.Sub(changed) < time.Minute {
		return nil
	}
	return http.Header{"If-Modified-Since": {answer.Get("Last-Modified")}}
}

// directives are those of Cache-Control.
type directives map[string]string

func directivesOf(header http.Header) directives {
	said := directives{}
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(header["Cache-Control"], ",")), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		said[name] = value
	}
	return said
}

func (d directives) has(name string) bool {
	_, ok := d[name]
	return ok
}

func (d directives) wantCheck() bool { return d.has("no-cache") || d["max-age"] == "0" }
