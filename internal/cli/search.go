package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/memory/search"
)

func searchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "search WORDS...",
		Short:   "Find Triggers, Notes, Workers and jobs",
		Example: "  earshot search payments retry --since 7d\n  earshot search ErrConnReset --thread thr_pr_412\n  earshot search --status",
	}
	flags := cmd.Flags()
	filters := map[string]*string{
		"since":  flags.String("since", "", "only from this `time` on: a date, or an age such as 7d"),
		"until":  flags.String("until", "", "only before this `time`"),
		"thread": flags.String("thread", "", "only in the Thread with this `ID`"),
		"author": flags.String("author", "", "only by this `name`"),
	}
	limit := flags.Uint("limit", search.DefaultLimit, "the most results")
	status := flags.Bool("status", false, "show how far the index has come")
	rebuild := flags.Bool("rebuild", false, "build the index afresh, in the background")
	show := jsonFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if (len(args) == 0) != (*status || *rebuild) {
			return errors.New("give the words to look for, or else --status or --rebuild")
		}
		return nil
	}
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
		if len(args) == 0 {
			return showIndex(cmd, hub, *rebuild, show)
		}
		query := url.Values{"q": {strings.Join(args, " ")}, "limit": {fmt.Sprint(*limit)}}
		for name, value := range filters {
			query.Set(name, *value)
		}
		results, err := client.Get[search.Results](cmd.Context(), hub, "/search?"+query.Encode())
		if err != nil {
			return err
		}
		return show(results, func() { printHits(cmd, results) })
	})
	return cmd
}

func printHits(cmd *cobra.Command, results search.Results) {
	if results.Degraded != "" {
		cmd.PrintErrf("Results may be missing: %q\n", results.Degraded)
	}
	if len(results.Items) == 0 {
		cmd.PrintErrln("Nothing matches.")
		return
	}
	rows := [][]string{{"ID", "THREAD", "DATE", "SUMMARY"}}
	for _, hit := range results.Items {
		rows = append(rows, []string{hit.ID, hit.ThreadID, hit.Time.Local().Format(time.DateOnly), hit.Summary})
	}
	table(cmd, rows)
}

func showIndex(cmd *cobra.Command, hub *client.Client, rebuild bool, show func(any, func()) error) error {
	request := client.Request{Method: http.MethodGet, Path: "/search/status"}
	if rebuild {
		request = client.Request{Method: http.MethodPost, Path: "/search/rebuild"}
	}
	status, err := client.Do[search.IndexStatus](cmd.Context(), hub, request)
	if err != nil {
		return err
	}
	return show(status, func() {
		say(cmd, "Records indexed: %d, with %d changes waiting.", status.Documents, status.Behind)
		if status.Rebuilding {
			say(cmd, "The index is being rebuilt.")
		}
		if status.Embeddings != "" {
			say(cmd, "Embedded with %s: %d of %d.", status.Embeddings, status.Embedded, status.Documents)
		}
		if status.Problem != "" {
			say(cmd, "Embedding fails: %s", status.Problem)
		}
	})
}
