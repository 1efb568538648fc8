package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/model/anthropic"
	"earshot/internal/hub/model/providers"
	"earshot/internal/link/wire"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

// A Program is what [Exec] runs.
type Program = runner.Program

// Exec runs a program confined, with the default Worker's credentials and, if
// modelKeys is set, a placeholder for each provider's key. It returns the exit code.
func Exec(ctx context.Context, options Options, program Program, modelKeys bool) (int, error) {
	resolver := secret.NewResolver(string(options.Data), options.Secrets)
	cfg := *options.Config
	cfg.Credentials = map[string]config.Credential{}
	maps.Copy(cfg.Credentials, options.Config.Credentials)
	for _, name := range cfg.Worker.Credentials {
		// A real value is given only to those who ask for it by name.
		if !cfg.Credentials[name].Exposed() {
			program.Credentials = append(program.Credentials, name)
		}
	}
	// A broker in another process has only the credentials of its own configuration.
	if modelKeys && cfg.Broker.Socket == "" {
		catalog, err := providers.New(&cfg, "", resolver.Resolve)
		if err != nil {
			return 0, err
		}
		program.Aliases = map[string]string{}
		for _, access := range catalog.Keyed(ctx) {
			if err := grantModelKey(&cfg, &program, access); err != nil {
				program.Tell(fmt.Sprintf("the key of the provider %s is left out: %v", access.Name, err))
			}
		}
	}
	slices.Sort(program.Credentials)
	program.Credentials = slices.Compact(program.Credentials)
	learnSecrets(ctx, &cfg, resolver)
	hub, _ := options.Data.Read(datadir.URL) // there may be none
	return runner.Exec(ctx, runner.Options{
		Config: &cfg, DataDir: string(options.Data), Workspace: options.Workspace,
		Resolver: resolver, Secrets: options.Secrets, HubPorts: wire.Ports(hub),
	}, program)
}

// grantModelKey makes a credential of a provider's key, under the name that its
// clients look for. A section of that name is the user's own word on its rules.
func grantModelKey(cfg *config.Config, program *Program, access providers.Access) (err error) {
	name := cmp.Or(access.KeyVariable, regexp.MustCompile(`^\d|\W`).ReplaceAllString(strings.ToUpper(access.Name), "_")+"_API_KEY")
	credential, configured := cfg.Credentials[name]
	if !configured {
		credential = config.Credential{Value: access.Key, URL: strings.TrimRight(access.BaseURL, "/"), Preset: "openai"}
		if access.Format == anthropic.Format {
			credential.URL, credential.Preset = strings.TrimSuffix(credential.URL, "/v1"), "anthropic"
		} else if access.Name == "deepseek" {
			credential.Preset = access.Name
		}
		if credential, err = credential.Settled(name); err != nil {
			return err
		}
	}
	if credential.Exposed() {
		return nil
	}
	cfg.Credentials[name] = credential
	program.Credentials = append(program.Credentials, name)
	program.Aliases[strings.TrimSuffix(name, "_API_KEY")+"_BASE_URL"] = name + "_URL"
	return nil
}
