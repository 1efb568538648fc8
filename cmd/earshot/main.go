// Earshot is an always-on agent for a developer or a small team.
package main

import (
	"os"

	"earshot/internal/app"
	"earshot/internal/cli"
)

func main() {
	app.Reexec()
	os.Exit(cli.Main(os.Args[1:]))
}
