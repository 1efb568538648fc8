package sandbox

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
)

// A Policy says what a command may reach. Paths are absolute. The deepest path
// that covers a file decides, so a clone inside a hidden data folder is usable
// and a hidden file inside the workspace is not.
//
// System folders are always readable. The home folder, private files under /etc
// and the user's agent, container and bus sockets are always hidden.
type Policy struct {
	Dir      string   // where the command starts; writable
	Writable []string // must exist
	Readable []string // missing ones are skipped
	Hidden   []string // missing ones are skipped
	// Private is the real path of the one among Writable that holds HOME, the caches and any
	// clone. If it is long or not plain, the command gets one of [ShortNames] for it.
	Private string
	// Tools are the toolchains among Readable, for [Shape.Tools].
	Tools []string

	// Masks hides files. Bubblewrap shows the given text in place of each; under the
	// others they cannot be opened.
	Masks map[string]string
	// InPlace says that Dir is the user's own folder and not a clone. Its .git
	// folders are then read-only.
	InPlace bool

	// Shared asks for a command that runs in a [Machine], where the system has them.
	Shared bool
	// Tmp is a Worker's folder of temporary files, directly in a writable one. Under
	// bubblewrap it is /tmp in a machine, and any other command finds it empty.
	Tmp string

	// BrokerAddr is the broker's loopback address as the command sees it, such as
	// "127.0.0.1:3128". On Linux each connection to it goes to BrokerSocket, if that
	// is set. Otherwise the broker itself must listen there.
	BrokerAddr   string
	BrokerSocket string
	// BrokerAliases are further loopback addresses that lead to BrokerSocket, on
	// Linux, each with what is sent there ahead of the command's own bytes. A
	// service at the same address comes first.
	BrokerAliases map[string]string

	// Services maps names to loopback addresses or paths of unix sockets.
	Services map[string]string

	// ClosedPorts are the loopback ports of the hub. Only Seatbelt needs them,
	// since it cannot tell a job's own servers from others.
	ClosedPorts []int
}

// A route leads from a loopback address in the sandbox to a listener outside.
type route struct {
	Inside           netip.AddrPort
	Network, Address string
	Greeting         string
}

// waysOut returns the TCP routes and the unix sockets that p allows.
func (p Policy) waysOut() (routes []route, sockets []string, err error) {
	add := func(address, network, target, greeting string) error {
		inside, err := loopbackAddrs(address)
		for _, addr := range inside {
			if !slices.ContainsFunc(routes, func(r route) bool { return r.Inside == addr }) {
				routes = append(routes, route{addr, network, target, greeting})
			}
		}
		return err
	}
	if p.BrokerAddr != "" {
		network, target := "tcp", p.BrokerAddr
		if p.BrokerSocket != "" {
			network, target = "unix", p.BrokerSocket
		}
		if err := add(p.BrokerAddr, network, target, ""); err != nil {
			return nil, nil, fmt.Errorf("the broker: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Services)) {
		address := p.Services[name]
		if path := strings.TrimPrefix(address, "unix:"); filepath.IsAbs(path) {
			sockets = append(sockets, path)
		} else if err := add(address, "tcp", address, ""); err != nil {
			return nil, nil, fmt.Errorf("service %q: %w", name, err)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(p.BrokerAliases)) {
		if err := add(address, "unix", p.BrokerSocket, p.BrokerAliases[address]); err != nil {
			return nil, nil, fmt.Errorf("the broker: %w", err)
		}
	}
	return routes, sockets, nil
}

func loopbackAddrs(address string) ([]netip.AddrPort, error) {
	literals := []string{address}
	if host, port, _ := net.SplitHostPort(address); host == "localhost" {
		literals = []string{"127.0.0.1:" + port, "[::1]:" + port}
	}
	var addrs []netip.AddrPort
	for _, literal := range literals {
		addr, err := netip.ParseAddrPort(literal)
		if err != nil || !addr.Addr().IsLoopback() || addr.Port() == 0 {
			return nil, fmt.Errorf(`%q is neither a loopback address such as "127.0.0.1:5432" nor a socket's absolute path; `+
				`forward a remote service to a local port`, address)
		}
		addrs = append(addrs, addr)
	}
	return addrs, nil
}
