package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/hub/memory/recall"
)

func recallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recall ID",
		Short: "Open one record, with its links",
		Example: "  earshot recall thr_pr_412\n  earshot recall trg_k3d6f24kq3dw --grep timeout\n" +
			"  earshot recall trg_k3d6f24kq3dw --cursor line:120",
		Args: takes(1, 1),
	}
	cmd.Flags().String("cursor", "", "go on from an earlier page, or from line:N of a log")
	cmd.Flags().String("grep", "", "show only the lines that match this `pattern`")
	return showRoute(cmd, "GET /recall/{id}?cursor={cursor}&grep={grep}", func(result recall.Result) { say(cmd, "%s", result) })
}
