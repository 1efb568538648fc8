package gitlab

import (
	"context"
	"fmt"
	"net/url"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/lazy"
)

var uploadPath = lazy.Regexp(`/uploads/([0-9a-f]{32})/(` + forge.UploadName + `)`)

// uploads lists what a text shows or links to. Whatever host it names, each is asked of the project's own API.
func (in *arrival) uploads(text string) (found []channel.Upload) {
	seen := map[string]bool{}
	for _, match := range uploadPath().FindAllStringSubmatch(text, -1) {
		if name := forge.FileName(match[2]); name != "" && !seen[match[0]] {
			seen[match[0]] = true
			found = append(found, channel.Upload{Name: name, Ref: projectPath(in.project) + "/uploads/" + match[1] + "/" + url.PathEscape(name)})
		}
	}
	return found
}

// Download implements [channel.Downloader].
func (c *Channel) Download(ctx context.Context, upload channel.Upload) ([]byte, error) {
	if c.token == "" {
		return nil, channel.Permanent{Err: ErrNoToken}
	}
	data, err := channel.Fetch(ctx, c.api+upload.Ref, c.token, 0)
	if err != nil {
		return nil, fmt.Errorf("%w (uploads need GitLab 17.4 or later)", err)
	}
	return data, nil
}
