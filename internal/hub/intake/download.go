package intake

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	// downloadTime is for all the files of one event.
	downloadTime  = 30 * time.Second
	downloadTries = 3
	filesAtOnce   = 3
	// maxUploads bounds what is kept of an event's list, and is more than is ever named.
	maxUploads = 100
)

// passedOver names the uploads of an event that reaches no agent.
func passedOver(uploads []channel.Upload, t record.Trigger) (files []record.File) {
	problem := "it was not downloaded, as its message was not meant for Earshot"
	if t.Outside {
		problem = "it was not downloaded, as its sender is not trusted"
	}
	for _, upload := range uploads {
		files = append(files, record.File{Name: upload.Name, Problem: problem})
	}
	return files
}

// download gives a file for each upload, with its bytes or with the reason why not.
func download(ctx context.Context, from channel.Downloader, uploads []channel.Upload) []record.File {
	ctx, cancel := context.WithTimeout(ctx, downloadTime)
	defer cancel()
	files := make([]record.File, len(uploads))
	var total atomic.Int64
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	for i, upload := range uploads {
		group.Go(func() error {
			file := &files[i]
			switch file.Name = upload.Name; {
			case from == nil:
				file.Problem = "its channel is no longer configured"
			case upload.Size > attach.MaxSize:
				file.Problem = attach.TooLarge
			case i >= attach.MaxFiles || total.Load() > attach.MaxTotal:
				file.Problem = fmt.Sprintf("only %d files and %d MiB are downloaded for one message", attach.MaxFiles, attach.MaxTotal>>20)
			default:
				file.Data, file.Problem = downloadOne(ctx, from, upload)
				total.Add(int64(len(file.Data)))
			}
			return nil
		})
	}
	_ = group.Wait() // Each failure is in its file.
	return files
}

func downloadOne(ctx context.Context, from channel.Downloader, upload channel.Upload) (data []byte, problem string) {
	for try := 1; ; try++ {
		data, err := from.Download(ctx, upload)
		_, permanent := errors.AsType[channel.Permanent](err)
		switch {
		case err == nil:
			return data, ""
		case ctx.Err() != nil:
			return nil, fmt.Sprintf("it could not be downloaded within %s", downloadTime)
		case permanent || try == downloadTries:
			return nil, "it could not be downloaded: " + err.Error()
		}
		sleep.For(ctx, store.Backoff(try, downloadTime))
	}
}
