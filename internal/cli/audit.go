package cli

import (
	"cmp"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/link"
)

func runnerFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("runner", "", "the runner's `name`, where there are several")
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Show what the broker allowed, refused and asked about", Args: cobra.NoArgs}
	cmd.Example = "  earshot audit\n  earshot audit -n 0 --credential STRIPE_KEY --json"
	runner := runnerFlag(cmd)
	last := cmd.Flags().UintP("last", "n", 100, "show the newest `number` of decisions; 0 shows all")
	holder := cmd.Flags().String("holder", "", "only those about the Worker or job with this `ID`")
	credential := cmd.Flags().String("credential", "", "only those about the credential with this `name`")
	return showFromHub(cmd, func(hub *client.Client, _ []string) (_ []link.AuditRecord, err error) {
		records := []link.AuditRecord{}
		for page := (link.AuditPage{HasMore: true}); page.HasMore; {
			query := url.Values{"limit": {"500"}, "cursor": {page.NextCursor}, "runner": {*runner}}
			if page, err = client.Get[link.AuditPage](cmd.Context(), hub, "/audit?"+query.Encode()); err != nil {
				return nil, err
			}
			for _, r := range page.Items {
				if r.Holder == cmp.Or(*holder, r.Holder) && r.Credential == cmp.Or(*credential, r.Credential) {
					records = append(records, r)
				}
			}
			if *last > 0 && uint(len(records)) > *last {
				records = records[uint(len(records))-*last:]
			}
		}
		return records, nil
	}, func(records []link.AuditRecord) { printAudit(cmd, records) })
}

func printAudit(cmd *cobra.Command, records []link.AuditRecord) {
	if len(records) == 0 {
		say(cmd, "The audit log has no such decision.")
		return
	}
	rows := [][]string{{"TIME", "DECISION", "HOLDER", "CREDENTIAL", "REQUEST", "REASON"}}
	for _, r := range records {
		when, request := r.Time.Local().Format(time.DateTime), r.Method+" "+r.Host+r.Path
		rows = append(rows, []string{when, r.Decision, cmp.Or(r.Holder, "-"), cmp.Or(r.Credential, "-"), request, r.Reason})
	}
	table(cmd, rows)
}
