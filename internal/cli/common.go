package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func dataDir(cmd *cobra.Command) datadir.Dir {
	given, _ := cmd.Flags().GetString("data")
	return datadir.Dir(cmp.Or(given, datadir.Default()))
}

// configFlag adds --config, and returns what loads that file.
func configFlag(cmd *cobra.Command) func() (*config.Config, error) {
	path := cmd.Flags().String("config", "", "the configuration `file` (default "+config.DefaultPath()+")")
	return func() (*config.Config, error) { return app.Schema().Load(*path) }
}

// withOptions adds --config, and gives a command that runs a part of Earshot its
// RunE. That fills in what all parts need and sends the log to standard error.
func withOptions(cmd *cobra.Command, options *app.Options, run func(args []string) error) *cobra.Command {
	loadConfig := configFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if options.Config, err = loadConfig(); err != nil {
			return err
		}
		options.Load, options.Data, options.Secrets = loadConfig, dataDir(cmd), new(redact.Set)
		logTo(cmd.ErrOrStderr(), options.Secrets)
		return run(args)
	}
	return cmd
}

// jsonFlag adds --json. The function that it returns prints a value as JSON if
// the flag is set, and else calls plain. A list goes under "items", as in the API.
func jsonFlag(cmd *cobra.Command) func(value any, plain func()) error {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return func(value any, plain func()) error {
		if !*asJSON {
			plain()
			return nil
		}
		if reflect.TypeOf(value).Kind() == reflect.Slice {
			value = map[string]any{"items": value}
		}
		encoder := json.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
}

// say prints a line in which nothing can drive the terminal.
func say(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.OutOrStdout(), record.Printable(fmt.Sprintf(format, args...)))
}

// table prints rows in columns, each cell on one line.
func table(cmd *cobra.Command, rows [][]string) {
	const widestCell = 100
	out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = record.Line(cell, widestCell)
		}
		fmt.Fprintln(out, strings.Join(cells, "\t"))
	}
	_ = out.Flush()
}
