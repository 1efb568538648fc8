package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/hub/memory/list"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [triggers|threads|workers|digest]",
		Short: "List Triggers, Threads or Workers by time, state, kind, person, repository or place",
		Example: "  earshot list --kind merged --since monday\n  earshot list threads --state open --repo pay\n" +
			"  earshot list workers --state blocked",
		ValidArgs: []string{list.Triggers, list.Threads, list.Workers, list.Digested},
	}
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || len(args) == 1 && !slices.Contains(cmd.ValidArgs, args[0]) {
			return fmt.Errorf("%q cannot be listed; name one of: %s", strings.Join(args, " "), strings.Join(cmd.ValidArgs, ", "))
		}
		return nil
	}
	return listing(cmd, list.Triggers)
}

func digestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "digest",
		Short:   "Show what was merged, what failed, what is open and who is waited for",
		Long:    "Show what happened in a period, by default the last 24 hours, and what is open now.\nNo model is called.",
		Example: "  earshot digest\n  earshot digest --since yesterday --until today\n  earshot digest --state open",
		Args:    cobra.NoArgs,
	}
	return listing(cmd, list.Digested)
}

// listing gives a command the filters, and has it list what its argument names, or else what is usual for it.
func listing(cmd *cobra.Command, usual string) *cobra.Command {
	var q list.Query
	flags := cmd.Flags()
	flags.StringVar(&q.Since, "since", "", "from this `time` on: today, yesterday, a weekday, a date in UTC, or an age such as 7d")
	flags.StringVar(&q.Until, "until", "", "before this `time`; the same day as --since means all of that day")
	flags.StringVar(&q.State, "state", "", "only in this `state`, such as open")
	flags.StringVar(&q.Kind, "kind", "", "only of this `kind`, or this section of a digest; commas join several")
	flags.StringVar(&q.Author, "author", "", "only from this `name` or handle")
	flags.StringVar(&q.Repo, "repo", "", "only in this `repository`")
	flags.StringVar(&q.Place, "place", "", "only in this `place`, channel, hook, topic or Thread")
	flags.StringVar(&q.Cursor, "cursor", "", "go on from an earlier page's `cursor`")
	flags.Uint("limit", 50, "the most lines of a list, or of each section of a digest")
	show, style := jsonFlag(cmd), list.Style{Zone: time.Local, Call: commandLine}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		const filters = "since={since}&until={until}&state={state}&kind={kind}&author={author}&repo={repo}&place={place}" +
			"&cursor={cursor}&limit={limit}"
		if q.What = cmp.Or(flags.Arg(0), usual); q.What == list.Digested {
			digest, err := call[list.Digest](cmd, "GET /digest?"+filters, nil)
			if err != nil {
				return err
			}
			return show(digest, func() { say(cmd, "%s", style.Digest(q, digest)) })
		}
		page, err := call[list.Listing](cmd, "GET /list?what="+q.What+"&"+filters, nil)
		if err != nil {
			return err
		}
		return show(page, func() { say(cmd, "%s", style.Listing(q, page)) })
	}
	return cmd
}

var plainArgument = lazy.Regexp(`^[\w@/.,:-]+$`)

// commandLine writes the command for a query's next page, fit to paste into a shell.
func commandLine(q list.Query) string {
	line := "earshot list " + q.What
	if q.What == list.Digested {
		line = "earshot digest"
	}
	for _, flag := range [][2]string{
		{"state", q.State}, {"kind", q.Kind}, {"author", q.Author}, {"repo", q.Repo}, {"place", q.Place}, {"cursor", q.Cursor},
	} {
		if name, value := flag[0], flag[1]; plainArgument().MatchString(value) {
			line += " --" + name + " " + value
		} else if value != "" {
			line += " --" + name + " " + record.ShellQuoted(value)
		}
	}
	return line
}
