package cli

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/link/wire"
	"earshot/internal/record"
)

func previewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "preview ID [PORT]",
		Short: "Open a Worker's server on this machine",
		Long: "Open a Worker's server on this machine's loopback, until Ctrl-C, and print its URL.\n" +
			"PORT is the one that the Worker listens on, and is needed only if it has several.",
		Example: "  earshot preview wkr_77a2x5mcq3de\n  earshot preview wkr_77a2x5mcq3de 5173",
		Args:    cobra.MatchAll(takes(1, 2), idOf(record.WorkerPrefix)),

		ValidArgsFunction: completeFromHub(runningIDs),
		RunE:              preview,
	}
}

func preview(cmd *cobra.Command, args []string) error {
	id, port := args[0], 0
	if len(args) > 1 {
		if port, _ = strconv.Atoi(args[1]); port < 1 || port > 65535 {
			return fmt.Errorf("%.40q is no port; give a number from 1 to 65535, or none", args[1])
		}
	}
	hub, err := client.Find(dataDir(cmd))
	if err != nil {
		return err
	}
	open, err := client.Get[api.WorkerPorts](cmd.Context(), hub, "/workers/"+url.PathEscape(id)+"/ports")
	if err != nil {
		return err
	}
	if port, err = choosePort(id, port, open.Ports); err != nil {
		return err
	}
	listener, err := listenNear(port, hub.URL)
	if err != nil {
		return err
	}
	defer listener.Close()
	return client.Preview{Hub: hub, Worker: id, Port: port, Trouble: tellOnce(cmd), Ready: func() {
		say(cmd, "http://%s/", listener.Addr())
		fmt.Fprintf(cmd.ErrOrStderr(), "That leads to port %d of %s, until Ctrl-C.\n", port, id)
	}}.Serve(cmd.Context(), listener)
}

func choosePort(id string, asked int, open []int) (int, error) {
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(open), "[]"), " ", ", ")
	switch {
	case len(open) == 0:
		return 0, fmt.Errorf("%s has no server running; ask it to start one, and try again", id)
	case asked == 0 && len(open) > 1:
		return 0, fmt.Errorf("%s listens on the ports %s; name one, as in `earshot preview %[1]s %[3]d`", id, list, open[0])
	case asked != 0 && !slices.Contains(open, asked):
		return 0, fmt.Errorf("%s has no server on port %d; it listens on %s", id, asked, list)
	}
	return cmp.Or(asked, open[0]), nil
}

// listenNear prefers the server's own port, which its pages may name. It never takes a hub's: a
// browser would treat the Worker's pages as the console's, then or later.
func listenNear(port int, hub string) (*net.TCPListener, error) {
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}
	if !slices.Contains(wire.Ports(hub, "http://"+api.DefaultListen), port) {
		if listener, err := net.ListenTCP("tcp", address); err == nil {
			return listener, nil
		}
	}
	address.Port = 0
	return net.ListenTCP("tcp", address)
}

// tellOnce prints each trouble when it begins, and not for every connection that meets it.
func tellOnce(cmd *cobra.Command) func(error) {
	var mu sync.Mutex
	var last string
	return func(err error) {
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			last = ""
		} else if cmd.Context().Err() == nil && err.Error() != last {
			last = err.Error()
			fmt.Fprintln(cmd.ErrOrStderr(), "earshot:", record.Line(last, 300))
		}
	}
}
