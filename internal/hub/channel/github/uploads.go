package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// A site is where a GitHub keeps what people upload into issues and comments.
type site struct {
	// root is the scheme and host of its pages, which alone may get the token.
	root string
	// stores are those of its pictures, which need no token or a signed address.
	stores  []string
	uploads *regexp.Regexp
}

func siteOf(apiURL string) (site, error) {
	api, err := url.Parse(apiURL)
	if err != nil {
		return site{}, err
	}
	host := api.Host
	if api.Path == "" { // only an Enterprise Server has its API under a path
		host = strings.TrimPrefix(host, "api.")
	}
	s := site{root: api.Scheme + "://" + host, stores: []string{api.Scheme + "://media." + host}}
	if host == "github.com" {
		s.stores = []string{"https://user-images.githubusercontent.com", "https://private-user-images.githubusercontent.com"}
	}
	const repo = `[\w-]+/[\w.-]*[\w-][\w.-]*`
	places := []string{regexp.QuoteMeta(s.root) +
		`/(?:user-attachments/(?:assets|files/\d+)|storage/user/\d+/files|` + repo + `/(?:assets|files)/\d+)`}
	for _, store := range s.stores {
		places = append(places, regexp.QuoteMeta(store)+`/(?:\d+|user/\d+/files)`)
	}
	s.uploads, err = regexp.Compile(`(?:` + strings.Join(places, "|") + `)/(` + forge.UploadName + `)`)
	return s, err
}

// uploads lists the site's own uploads that a text shows or links to. The text is that of item, a path in the API.
func (in *arrival) uploads(text, item string) (found []channel.Upload) {
	seen := map[string]bool{}
	for _, match := range in.channel.site.uploads.FindAllStringSubmatch(text, -1) {
		if name := forge.FileName(match[1]); name != "" && !seen[match[0]] {
			seen[match[0]] = true
			found = append(found, channel.Upload{Name: name, URL: match[0], Ref: in.repo + " " + item})
		}
	}
	return found
}

// Download implements [channel.Downloader]. In a private repository, an App or a
// fine-grained token gets a picture only by its signed address, and a classic
// token gets any file. A public file may refuse the token, and need none.
func (c *Channel) Download(ctx context.Context, upload channel.Upload) ([]byte, error) {
	if c.auth == nil {
		return nil, channel.Permanent{Err: ErrNoToken}
	}
	repo, item, _ := strings.Cut(upload.Ref, " ")
	type way struct{ address, token string }
	var ways []way
	signed, lookupErr := c.signedAddress(ctx, repo, item, path.Base(upload.URL))
	if signed != "" {
		ways = append(ways, way{signed, ""})
	}
	if token, err := c.auth.token(ctx, repo, ""); err == nil && strings.HasPrefix(upload.URL, c.site.root+"/") {
		ways = append(ways, way{upload.URL, token})
	}
	var refusal error
	for _, way := range append(ways, way{upload.URL, ""}) {
		data, err := channel.Fetch(ctx, way.address, way.token, 0)
		if !forge.IsPermanent(err) || errors.Is(err, channel.ErrTooLarge) {
			return data, err
		}
		refusal = cmp.Or(refusal, err)
	}
	if lookupErr != nil && !forge.IsPermanent(lookupErr) {
		return nil, lookupErr
	}
	return nil, fmt.Errorf("%w; it was deleted, or it is a private file, which only a classic token may read", refusal)
}

// signedAddress looks in an item's rendered body for the picture or video with this name.
func (c *Channel) signedAddress(ctx context.Context, repo, item, name string) (string, error) {
	var rendered struct {
		HTML string `json:"body_html"`
	}
	if _, err := c.call(ctx, repo, forge.Request{Path: item, Accept: "application/vnd.github.full+json"}, &rendered); err != nil {
		return "", err
	}
	for tokens := html.NewTokenizer(strings.NewReader(rendered.HTML)); tokens.Next() != html.ErrorToken; {
		for _, attribute := range tokens.Token().Attr {
			at, err := url.Parse(attribute.Val)
			if attribute.Key != "src" || err != nil || at.RawQuery == "" || !strings.Contains(path.Base(at.Path), name) {
				continue
			}
			if origin := at.Scheme + "://" + at.Host; origin == c.site.root || slices.Contains(c.site.stores, origin) {
				return attribute.Val, nil
			}
		}
	}
	return "", nil
}
