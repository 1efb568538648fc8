package cli

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/hub/api"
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
		settings := &options.Config.Hub
		settings.TLSCert, settings.TLSKey = cmp.Or(*certFile, settings.TLSCert), cmp.Or(*keyFile, settings.TLSKey)
		settings.PlainHTTP = settings.PlainHTTP || *plain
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
