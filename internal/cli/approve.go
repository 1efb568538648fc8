package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/hub/api"
	"earshot/internal/hub/approvals"
	"earshot/internal/record"
)

func approveCommand() *cobra.Command {
	var consent api.Consent
	cmd := verdictCommand("approve", "Approve a request, or list those that wait", &consent, &consent.Only)
	cmd.Example = "  earshot approve\n  earshot approve apr_k3v6q2mz7xwd\n  earshot approve apr_k3v6q2mz7xwd --scope once"
	cmd.Flags().StringVar((*string)(&consent.Scope), "scope", "",
		"how far to allow a host: once, worker (the default, except for an upload) or always")
	return cmd
}

func denyCommand() *cobra.Command {
	var denial api.Denial
	cmd := verdictCommand("deny", "Deny a request, or list those that wait", &denial, &denial.Only)
	cmd.Example = "  earshot deny apr_k3v6q2mz7xwd\n  earshot deny apr_k3v6q2mz7xwd --only"
	return cmd
}

func verdictCommand(verb, short string, body any, only *bool) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " [ID]", Short: short, Args: cobra.MatchAll(takes(0, 1), idOf(record.ApprovalPrefix))}
	cmd.Flags().BoolVar(only, "only", false, "answer this request alone, and leave the like ones before it waiting")
	show := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			page, err := call[record.Page[approvals.Approval]](cmd, "GET /approvals?state=pending&limit=500", nil)
			if err != nil {
				return err
			}
			return show(page.Items, func() { printQuestions(cmd, page) })
		}
		answered, err := call[approvals.Approval](cmd, "POST /approvals/{id}/"+verb, body)
		if err != nil {
			return err
		}
		return show(answered, func() {
			for _, request := range answered.Requests {
				say(cmd, "%s %s: %s", request.ID, answered.Outcome(), request.Summary)
			}
		})
	}
	return cmd
}

// printQuestions uses no table, as nothing that an answer covers may be cut off.
func printQuestions(cmd *cobra.Command, page record.Page[approvals.Approval]) {
	if len(page.Items) == 0 {
		say(cmd, "Nothing waits for approval.")
		return
	}
	for _, a := range page.Items {
		say(cmd, "%s (%s, expires %s)", a.ID, a.Kind, a.Expires.Local().Format(time.DateTime))
		for _, request := range a.Requests {
			if len(a.Requests) > 1 {
				request.Summary = request.ID + "  " + request.Summary
			}
			say(cmd, "  %s", request.Summary)
		}
		say(cmd, "")
	}
	if page.HasMore {
		say(cmd, "More wait behind these.")
	}
	say(cmd, "Answer with `earshot approve ID` or `earshot deny ID`.")
}

func hostsCommand() *cobra.Command {
	list := &cobra.Command{Use: "hosts", Short: "List the hosts that were approved for good", Args: cobra.NoArgs}
	forget := &cobra.Command{Use: "forget HOST", Short: "Have a host asked about again", Args: takes(1, 1)}
	list.Example = "  earshot hosts\n  earshot hosts forget example.com"
	for cmd, route := range map[*cobra.Command]string{list: "GET /allowed-hosts", forget: "DELETE /allowed-hosts/{id}"} {
		addRunnerFlag(cmd)
		showing(cmd, func([]string) ([]string, error) {
			page, err := call[record.Page[string]](cmd, route+"?runner={runner}", nil)
			return page.Items, err
		}, func(hosts []string) {
			say(cmd, "%s", cmp.Or(strings.Join(hosts, "\n"), "No host is approved for good."))
		})
	}
	list.AddCommand(forget)
	return list
}
