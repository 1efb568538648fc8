package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/runner/broker"
)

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
