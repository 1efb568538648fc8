package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"earshot/internal/runner/parcel"
)

// brokerWait is how long a connection waits for a restarting broker.
const brokerWait = 15 * time.Second

// listenOn returns no listener and no error for an IPv6 address that cannot be had, as IPv6 may be switched off.
func listenOn(address netip.AddrPort) (net.Listener, error) {
	listener, err := net.Listen("tcp", address.String())
	switch {
	case errors.Is(err, unix.EACCES):
		return nil, fmt.Errorf("offer %s to the job: %w; give the service a port above 1023", address, err)
	case err != nil && address.Addr().Is4():
		return nil, fmt.Errorf("offer %s to the job: %w", address, err)
	}
	return listener, nil
}

// sendListener listens in the sandbox's network and hands the listener out, so
// that no socket of the host is mounted inside.
func sendListener(conn *net.UnixConn, address netip.AddrPort) error {
	listener, err := listenOn(address)
	if listener == nil {
		return errors.Join(err, parcel.Send(conn, failure(err)))
	}
	defer listener.Close()
	return parcel.Send(conn, answer{}, listener.(*net.TCPListener))
}

// receiveListener returns what [sendListener] sent.
func receiveListener(conn *net.UnixConn) (net.Listener, error) {
	_, file, err := receiveAnswer(conn)
	if file == nil {
		return nil, err
	}
	defer file.Close()
	return net.FileListener(file)
}

func sendListeners(control *net.UnixConn, routes []route) error {
	for _, r := range routes {
		if err := sendListener(control, r.Inside); err != nil {
			return err
		}
	}
	return nil
}

// relayListeners serves what [sendListeners] sends.
func relayListeners(control *net.UnixConn, routes []route) error {
	return new(relays).keep(routes, func(netip.AddrPort) (net.Listener, error) { return receiveListener(control) })
}

// relays serves routes. Its zero value has none.
type relays struct {
	mu   sync.Mutex
	open map[route]net.Listener
}

// keep serves these routes from now on, and no others. It asks listen, in order, for each that is new.
func (rs *relays) keep(routes []route, listen func(netip.AddrPort) (net.Listener, error)) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.open == nil {
		rs.open = map[route]net.Listener{}
	}
	for r, listener := range rs.open {
		if !slices.Contains(routes, r) {
			listener.Close()
			delete(rs.open, r)
		}
	}
	var failures []error
	for _, r := range routes {
		if rs.open[r] != nil {
			continue
		}
		listener, err := listen(r.Inside)
		if failures = append(failures, err); listener != nil {
			rs.open[r] = listener
			go r.serve(listener)
		}
	}
	return errors.Join(failures...)
}

// ports returns the port at which each route is served, by its address inside.
func (rs *relays) ports() map[netip.AddrPort]uint16 {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	ports := map[netip.AddrPort]uint16{}
	for r, listener := range rs.open {
		ports[r.Inside] = listener.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	return ports
}

// serve relays each connection to the route's target, until the listener is closed.
func (r route) serve(listener net.Listener) {
	for {
		switch inside, err := listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(50 * time.Millisecond) // out of descriptors, until a relay ends
		default:
			go r.relay(inside)
		}
	}
}

func (r route) relay(inside net.Conn) {
	defer inside.Close()
	outside, err := net.Dial(r.Network, r.Address)
	for began := time.Now(); err != nil && r.Network == "unix" && time.Since(began) < brokerWait; {
		time.Sleep(100 * time.Millisecond)
		outside, err = net.Dial(r.Network, r.Address)
	}
	if err != nil {
		return
	}
	defer outside.Close()
	// A server that has already answered and left is still to be heard.
	_, _ = io.WriteString(outside, r.Greeting)
	var sending sync.WaitGroup
	sending.Go(func() { copyOneWay(outside, inside) })
	copyOneWay(inside, outside)
	sending.Wait()
}

// copyOneWay copies one direction and passes its end on. Either peer learns of a
// failure from its own connection.
func copyOneWay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.(interface{ CloseWrite() error }).CloseWrite()
}
