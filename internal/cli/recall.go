package cli

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/record"
)

func recallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recall ID",
		Short: "Open one record, with its links",
		Example: "  earshot recall thr_pr_412\n  earshot recall trg_k3d6f24kq3dw --grep timeout\n" +
			"  earshot recall trg_k3d6f24kq3dw --cursor line:120\n  earshot recall att_k3d6f24kq3dw --save shot.png",
		Args: takes(1, 1),
	}
	cmd.Flags().String("cursor", "", "go on from an earlier page, or from line:N of a log")
	cmd.Flags().String("grep", "", "show only the lines that match this `pattern`")
	save := cmd.Flags().String("save", "", "write an attachment to this new `file`")
	show := showRoute(cmd, "GET /recall/{id}?cursor={cursor}&grep={grep}", func(result recall.Result) { say(cmd, "%s", result) }).RunE
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *save != "" {
			if err := saveAttachment(cmd, args[0], *save); err != nil {
				return err
			}
		}
		return show(cmd, args)
	}
	return cmd
}

func saveAttachment(cmd *cobra.Command, id, path string) error {
	if err := record.AttachmentPrefix.Require("--save", id); err != nil {
		return err
	}
	hub, err := client.Find(dataDir(cmd))
	if err != nil {
		return err
	}
	body, err := hub.Open(cmd.Context(), client.Request{Method: http.MethodGet, Path: "/attachments/" + url.PathEscape(id) + "/content"})
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
