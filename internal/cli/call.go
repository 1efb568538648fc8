package cli

import (
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/lazy"
)

// withHub makes a command's RunE from a function that talks to the hub.
func withHub(run func(cmd *cobra.Command, hub *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		hub, err := client.Find(dataDir(cmd))
		if err != nil {
			return err
		}
		return run(cmd, hub, args)
	}
}

var placeholder = lazy.Regexp(`\{\w+\}`)

// call makes one request of the hub. A route is a method and a path, in which
// {id} is the command's first argument and any other name is one of its flags.
func call[T any](cmd *cobra.Command, route string, body any) (answer T, err error) {
	hub, err := client.Find(dataDir(cmd))
	if err != nil {
		return answer, err
	}
	method, path, _ := strings.Cut(route, " ")
	path = placeholder().ReplaceAllStringFunc(path, func(name string) string {
		if name == "{id}" {
			return url.PathEscape(cmd.Flags().Arg(0))
		}
		return url.QueryEscape(cmd.Flag(strings.Trim(name, "{}")).Value.String())
	})
	return client.Do[T](cmd.Context(), hub, client.Request{Method: method, Path: path, Body: body})
}

// callAll returns every item of one of the hub's lists.
func callAll[T any](cmd *cobra.Command, path string) ([]T, error) {
	hub, err := client.Find(dataDir(cmd))
	if err != nil {
		return nil, err
	}
	return client.All[T](cmd.Context(), hub, path)
}

// showing gives a command a RunE that prints what fetch returns: as JSON with --json, and else by plain.
func showing[T any](cmd *cobra.Command, fetch func(args []string) (T, error), plain func(T)) *cobra.Command {
	show := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		value, err := fetch(args)
		if err != nil {
			return err
		}
		return show(value, func() { plain(value) })
	}
	return cmd
}

// showRoute is [showing] for the answer to one [call] with no body.
func showRoute[T any](cmd *cobra.Command, route string, plain func(T)) *cobra.Command {
	return showing(cmd, func([]string) (T, error) { return call[T](cmd, route, nil) }, plain)
}

// showAll is [showing] for a whole list.
func showAll[T any](cmd *cobra.Command, path string, plain func([]T)) *cobra.Command {
	return showing(cmd, func([]string) ([]T, error) { return callAll[T](cmd, path) }, plain)
}
