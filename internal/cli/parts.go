package cli

import (
	"cmp"
	"errors"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/hub/api"
	"earshot/internal/hub/runners"
	"earshot/internal/link/wire"
	"earshot/internal/runner/broker"
)

func hubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub alone, for runners elsewhere",
		Example: "  earshot hub --listen :443 --tls-cert cert.pem --tls-key key.pem\n" +
			"  earshot hub --database postgres://earshot@db.example.com/earshot",
		Args: cobra.NoArgs,
	}
	options, flags := app.Options{}, cmd.Flags()
	addDatabaseFlag(cmd)
	flags.StringVar(&options.Listen, "listen", api.DefaultListen, "the API's `address`")
	flags.StringVar(&options.Model, "model", "", "the Workers' model, as `PROVIDER/NAME`")
	certFile := flags.String("tls-cert", "", "the `file` with the certificate and its chain")
	keyFile := flags.String("tls-key", "", "the `file` with the certificate's key")
	plain := flags.Bool("plain-http", false, "allow plain HTTP beyond this machine, behind a proxy that does TLS")
	return withOptions(cmd, &options, func([]string) error {
		withFlags := func(settings *config.Hub) {
			settings.TLSCert, settings.TLSKey = cmp.Or(*certFile, settings.TLSCert), cmp.Or(*keyFile, settings.TLSKey)
			settings.PlainHTTP = settings.PlainHTTP || *plain
		}
		withFlags(&options.Config.Hub)
		load := options.Load
		options.Load = func() (*config.Config, error) {
			cfg, err := load()
			if err == nil {
				withFlags(&cfg.Hub)
			}
			return cfg, err
		}
		options.Database = database(cmd)
		hub, err := app.StartHub(cmd.Context(), options)
		if err != nil {
			return err
		}
		slog.Info("the hub is listening", "url", hub.URL, "data", hub.Data)
		select {
		case <-cmd.Context().Done():
			slog.Info("the hub is stopping")
		case <-hub.Done():
		}
		return hub.Stop()
	})
}

func brokerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "broker",
		Short: "Run the credential broker alone, under its own user or in a container",
		Long: "Run the credential broker alone, so that the runner's user never holds a key. It\n" +
			"listens on the socket of [broker], or else in the data folder, and prints the\n" +
			"section that points a runner at it.",
		Example: "  earshot broker --config /etc/earshot/broker.toml --data /var/lib/earshot-broker",
		Args:    cobra.NoArgs,
	}
	var options app.Options
	cmd.Flags().StringVar(&options.Listen, "listen", "", "the proxy's loopback `address` (default a port that it picks once and keeps)")
	return withOptions(cmd, &options, func([]string) error {
		return app.ServeBroker(cmd.Context(), options, func(at config.Broker, info broker.Info) {
			for _, credential := range info.Credentials {
				say(cmd, "%s goes only to %s", credential.Name, credential.URL)
			}
			say(cmd, "The broker is listening on %s. Point a runner at it with:\n", info.Address)
			say(cmd, "[broker]\nsocket = %q\ntoken = %q", at.Socket, at.Token)
		})
	})
}

func runnerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runner --hub URL",
		Short:   "Work on this machine's code, with its keys, for a hub elsewhere",
		Example: "  EARSHOT_RUNNER_TOKEN=… earshot runner --hub https://earshot.example.com --workspace ~/my-repo",
		Args:    cobra.NoArgs,
	}
	var options app.Options
	var hubs wire.Options
	cmd.Flags().StringSliceVar(&hubs.Hubs, "hub", nil, "the hub's `URL`; repeat it for more hubs of one database")
	cmd.Flags().StringVar(&hubs.CAFile, "ca-file", "", "trust only the authorities in this PEM `file`")
	cmd.Flags().StringVar(&options.Workspace, "workspace", "", "the `folder` to work on (default the current one)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if hubs.Token = strings.TrimSpace(os.Getenv("EARSHOT_RUNNER_TOKEN")); hubs.Token == "" {
			return errors.New("set EARSHOT_RUNNER_TOKEN; the hub's owner makes one with `earshot tokens create NAME --scope runner`")
		}
		return nil
	}
	return withOptions(cmd, &options, func([]string) error { return app.RunRunner(cmd.Context(), options, hubs) })
}

func runnersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runners", Short: "List the runners that the hub knows", Args: cobra.NoArgs}
	cmd.Example = "  earshot runners\n  earshot runners forget old-laptop"
	showAll(cmd, "/runners", func(all []runners.Runner) {
		rows := [][]string{{"NAME", "STATE", "PRIORITY", "WORKSPACES"}}
		for _, runner := range all {
			state := "connected"
			if !runner.Connected {
				state = "away since " + runner.Seen.Local().Format(time.DateTime)
			}
			var names []string
			for _, workspace := range runner.Workspaces {
				names = append(names, workspace.Name)
			}
			rows = append(rows, []string{runner.Name, state, strconv.Itoa(runner.Priority), strings.Join(names, ", ")})
		}
		table(cmd, rows)
	})
	cmd.AddCommand(&cobra.Command{
		Use:   "forget NAME",
		Short: "Free the name of a runner that is gone for good, and end its jobs",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := call[struct{}](cmd, "DELETE /runners/{id}", nil); err != nil {
				return err
			}
			say(cmd, "Forgot the runner %s.", args[0])
			return nil
		},
	})
	return cmd
}
