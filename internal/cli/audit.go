package cli

import (
	"cmp"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/link"
)

func addRunnerFlag(cmd *cobra.Command) {
	cmd.Flags().String("runner", "", "the runner's `name`, where there are several")
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "audit", Short: "Show what the broker allowed, refused and asked about", Args: cobra.NoArgs}
	cmd.Example = "  earshot audit\n  earshot audit -n 0 --credential STRIPE_KEY --json"
	addRunnerFlag(cmd)
	last := cmd.Flags().UintP("last", "n", 100, "show the newest `number` of decisions; 0 shows all")
	holder := cmd.Flags().String("holder", "", "only those about the Worker or job with this `ID`")
	credential := cmd.Flags().String("credential", "", "only those about the credential with this `name`")
	return showing(cmd, func([]string) (_ []link.AuditRecord, err error) {
		records := []link.AuditRecord{}
		for page := (link.AuditPage{HasMore: true}); page.HasMore; {
			route := "GET /audit?limit=500&runner={runner}&cursor=" + url.QueryEscape(page.NextCursor)
			if page, err = call[link.AuditPage](cmd, route, nil); err != nil {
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
