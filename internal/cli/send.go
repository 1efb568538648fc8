package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send [TEXT...]",
		Short: "Send one message",
		Long: "Send one message, from the arguments or from standard input, and print its ID.\n" +
			"With --wait, print the answer instead, and fail if a Worker on it ends in any state but done.",
		Example: "  earshot send \"fix the failing tests\"\n  earshot send --wait \"what happened overnight?\"\n" +
			"  make test 2>&1 | earshot send --thread flaky-tests --body - \"why does this fail?\"\n" +
			"  earshot send --attach shot.png \"the menu is cut off\"",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	thread := threadFlag(cmd)
	bodyFile := cmd.Flags().String("body", "", "attach a log or document from this `file`, or - for standard input")
	files := cmd.Flags().StringArray("attach", nil, "attach this picture or other `file`, or - for standard input; may be repeated")
	workspace := cmd.Flags().String("workspace", "", "have the work done in the workspace of this `name`")
	wait := cmd.Flags().Bool("wait", false, "wait for the answer, and print it")
	timeout := cmd.Flags().Duration("timeout", 0, "wait for the answer, but only this `long`, such as 10m")
	show := jsonFlag(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && len(*files) == 0 && (*bodyFile == "-" || chat.IsTerminal(cmd.InOrStdin())) {
			return errors.New("give the message as an argument")
		}
		return nil
	}
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
		message := api.NewMessage{Thread: *thread, Text: strings.Join(args, " "), Workspace: *workspace}
		if err := fillMessage(cmd, &message, *bodyFile, *files); err != nil {
			return err
		}
		receipt, err := hub.Send(cmd.Context(), message)
		if err != nil {
			return err
		}
		if *wait || *timeout > 0 {
			return printAnswer(cmd, hub, receipt, *timeout, show)
		}
		return show(receipt, func() { say(cmd, "%s", receipt.ID) })
	})
	return cmd
}

func printAnswer(cmd *cobra.Command, hub *client.Client, sent channel.Receipt, timeout time.Duration, show func(any, func()) error) error {
	ctx := cmd.Context()
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	all := struct {
		channel.Receipt
		Answers []record.Trigger `json:"answers"`
	}{sent, []record.Trigger{}}
	asJSON, _ := cmd.Flags().GetBool("json")
	err := hub.AwaitAnswer(ctx, sent, func(t record.Trigger) (err error) {
		if t.Text, err = hub.Text(ctx, t); err != nil {
			return err
		}
		if all.Answers = append(all.Answers, t); t.Kind == record.KindNotice {
			fmt.Fprintln(cmd.ErrOrStderr(), record.Printable(t.Text))
		} else if !asJSON {
			say(cmd, "%s", t.Text)
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s was not fully answered within %s; the work goes on, and `earshot chat --thread %s` follows it",
			sent.ID, timeout, sent.ThreadID)
	}
	return errors.Join(show(all, func() {}), err)
}
