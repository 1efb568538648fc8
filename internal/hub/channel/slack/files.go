package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
)

// A file is what a message says of one. From another organization it may be no more than the ID.
type file struct {
	ID, Name, Title string
	Size            int64
	URL             string `json:"url_private"`
	DownloadURL     string `json:"url_private_download"`
}

func fileOf(f slackapi.File) file {
	return file{f.ID, f.Name, f.Title, int64(f.Size), f.URLPrivate, f.URLPrivateDownload}
}

func (f file) upload() channel.Upload {
	return channel.Upload{Name: cmp.Or(f.Name, f.Title, f.ID), Size: f.Size, URL: cmp.Or(f.DownloadURL, f.URL), Ref: f.ID}
}

// filesOf asks for the files of a mention. Slack may leave them out of that
// event, and the message event that has them is a duplicate if it comes second.
func (c *Channel) filesOf(ctx context.Context, b *bot, m message) []file {
	if seen, _ := c.hub.Seen(ctx, Source, m.key()); seen || !c.hub.Trusts(Source, m.author()) {
		return nil
	}
	short, cancel := context.WithTimeout(ctx, quickCall/2)
	defer cancel()
	found, _, _, err := b.api.GetConversationRepliesContext(short, &slackapi.GetConversationRepliesParameters{
		ChannelID: m.Channel, Timestamp: m.root(), Oldest: m.TS, Latest: m.TS, Inclusive: true,
	})
	if err != nil {
		slog.Warn("slack: cannot learn whether a mention has files", "channel", m.Channel, "error", err)
	}
	for _, h := range found {
		if h.Timestamp == m.TS {
			return fromHistory(m.Channel, h).Files
		}
	}
	return nil
}

var errFilesScope = errors.New("the Slack app may not read files; give it the scope files:read and reinstall it")

// Download implements [channel.Downloader].
func (c *Channel) Download(ctx context.Context, upload channel.Upload) ([]byte, error) {
	data, err := c.download(ctx, upload)
	if errors.Is(err, channel.ErrSignIn) || refusedWith(err, "missing_scope") {
		c.hub.Warn(ctx, Source, errFilesScope)
		return nil, channel.Permanent{Err: errFilesScope}
	}
	return data, err
}

func (c *Channel) download(ctx context.Context, upload channel.Upload) ([]byte, error) {
	token, err := c.resolve(ctx, c.cfg.BotToken)
	if err != nil {
		return nil, fmt.Errorf("read slack.bot_token: %w", err)
	}
	if upload.URL == "" {
		found, _, _, err := c.client(token).GetFileInfoContext(ctx, upload.Ref, 0, 0)
		if err != nil {
			return nil, c.explain("look up the file", err)
		}
		upload = fileOf(*found).upload()
	}
	if !c.keepsFiles(upload.URL) {
		return nil, channel.Permanent{Err: errors.New("it is not kept on Slack's file host; upload the file itself")}
	}
	return channel.Fetch(ctx, upload.URL, token, upload.Size)
}

// keepsFiles reports whether an address may get the token. That of a linked
// document, as on a cloud drive, is whatever its sender chose.
func (c *Channel) keepsFiles(address string) bool {
	api, apiErr := url.Parse(cmp.Or(c.cfg.APIURL, slackapi.APIURL))
	at, err := url.Parse(address)
	return apiErr == nil && err == nil && at.Scheme == api.Scheme && (at.Host == api.Host || at.Host == "files."+api.Host) &&
		strings.HasPrefix(path.Clean(at.Path), "/files-pri/")
}
