package cli

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/search"
)

func searchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "search WORDS...",
		Short:   "Find Triggers, Notes, Workers and jobs",
		Example: "  earshot search payments retry --since 7d\n  earshot search ErrConnReset --thread thr_pr_412\n  earshot search --status",
	}
	flags := cmd.Flags()
	flags.String("since", "", "only from this `time` on: a date, or an age such as 7d")
	flags.String("until", "", "only before this `time`")
	flags.String("thread", "", "only in the Thread with this `ID`")
	flags.String("author", "", "only by this `name`")
	flags.Uint("limit", search.DefaultLimit, "the most results")
	flags.String("cursor", "", "go on from where a page ended")
	all := flags.Bool("all", false, "list near-duplicates one by one")
	also := flags.StringArray("also", nil, "another `phrasing` of the question; can be repeated")
	status := flags.Bool("status", false, "show how far the index has come")
	rebuild := flags.Bool("rebuild", false, "build the index afresh, in the background")
	show := jsonFlag(cmd)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if (len(args) == 0) != (*status || *rebuild) {
			return errors.New("give the words to look for, or else --status or --rebuild")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return showIndex(cmd, *rebuild, show)
		}
		const route = "GET /search?since={since}&until={until}&thread={thread}&author={author}&limit={limit}&cursor={cursor}&"
		query := url.Values{"q": append([]string{strings.Join(args, " ")}, *also...), "all": {strconv.FormatBool(*all)}}
		results, err := call[search.Results](cmd, route+query.Encode(), nil)
		if err != nil {
			return err
		}
		return show(results, func() { printHits(cmd, results) })
	}
	return cmd
}

func printHits(cmd *cobra.Command, results search.Results) {
	if results.Degraded != "" {
		cmd.PrintErrf("Results may be missing: %q\n", results.Degraded)
	}
	if len(results.Skipped) > 0 {
		cmd.PrintErrf("The index skipped some words of these long records; try earshot recall ID --grep: %s\n", strings.Join(results.Skipped, " "))
	}
	if len(results.Items) == 0 {
		cmd.PrintErrln("Nothing matches.")
		return
	}
	rows := [][]string{{"ID", "THREAD", "DATE", "SUMMARY"}}
	for _, hit := range results.Items {
		rows = append(rows, []string{hit.ID, hit.ThreadID, hit.Time.Local().Format(time.DateOnly), hit.Summary})
		if hit.Match != "" {
			rows = append(rows, []string{"", "", "", hit.Quote()})
		}
		if hit.Similar != nil {
			rows = append(rows, []string{"", "", "", "and " + hit.Similar.String() + " (--all lists them)"})
		}
	}
	table(cmd, rows)
	if results.HasMore {
		cmd.PrintErrf("There are %d hits in all; go on with --cursor %s\n", results.Total, results.NextCursor)
	}
}

func showIndex(cmd *cobra.Command, rebuild bool, show func(any, func()) error) error {
	route := "GET /search/status"
	if rebuild {
		route = "POST /search/rebuild"
	}
	status, err := call[search.IndexStatus](cmd, route, nil)
	if err != nil {
		return err
	}
	return show(status, func() {
		say(cmd, "Records indexed: %d, with %d changes waiting.", status.Documents, status.Behind)
		if status.Rebuilding {
			say(cmd, "The index is being rebuilt.")
		}
		printMeaning(cmd, status.MeaningStatus, status.Documents)
	})
}

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget ID",
		Short: "Erase a record and its copies, for good",
		Long: "Erase a record and its copies, for good: in the search index, in stored steps and in\n" +
			"the windows of running agents. A Worker that was started for it is stopped.",
		Example: "  earshot forget trg_k3d6f24kq3dw",
		Args:    takes(1, 1),
	}
	return showRoute(cmd, "DELETE /records/{id}", func(done forget.Erasure) {
		say(cmd, "Forgot %s. Records erased: %d. Steps erased: %d.", done.ID, done.Records, done.Steps)
		if len(done.Related) > 0 {
			say(cmd, "These were kept, and may repeat it in their own words: %s", strings.Join(done.Related, " "))
		}
	})
}

func secretsScrubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scrub",
		Short: "Take a leaked value out of everything that is stored",
		Long: "Take a leaked value out of everything that the running hub has stored.\n" +
			"The value is read from a hidden prompt or standard input.",
		Example: "  earshot secrets scrub\n  earshot secrets scrub < leaked.pem",
		Args:    takesNone("give no argument, and type or pipe the value: an argument stays in the shell's history and shows in ps"),
	}
	return showing(cmd, func([]string) (forget.Scrubbing, error) {
		// The value is not asked for in vain.
		hub, err := client.Find(dataDir(cmd))
		if err != nil {
			return forget.Scrubbing{}, err
		}
		value, err := readSecretValue(cmd, "the leaked secret")
		if err != nil {
			return forget.Scrubbing{}, fmt.Errorf("read the value: %w", err)
		}
		return client.Post[forget.Scrubbing](cmd.Context(), hub, "/secrets/scrub", api.Leak{Value: value})
	}, func(done forget.Scrubbing) {
		if done.Rows == 0 {
			say(cmd, "The value is not stored anywhere.")
			return
		}
		say(cmd, "Rows scrubbed: %d. Rotate the key all the same: a model provider or a channel may have seen it.", done.Rows)
	})
}
