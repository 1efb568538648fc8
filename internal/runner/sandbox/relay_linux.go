package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// brokerWait is how long a connection waits for a restarting broker.
const brokerWait = 15 * time.Second

// sendListeners listens on each route's address in the sandbox's network and hands
// the listener to the launcher, so that no socket of the host is mounted inside.
// Each message is one byte, in the order of the routes.
func sendListeners(control *net.UnixConn, routes []route) error {
	for _, r := range routes {
		var rights []byte
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(r.Inside))
		switch {
		case err == nil:
			defer listener.Close()
			file, err := listener.File()
			if err != nil {
				return err
			}
			defer file.Close()
			rights = unix.UnixRights(int(file.Fd()))
		case errors.Is(err, unix.EACCES):
			return fmt.Errorf("offer %s to the job: %w; give the service a port above 1023", r.Inside, err)
		case r.Inside.Addr().Is4(): // IPv6 may be switched off
			return fmt.Errorf("offer %s to the job: %w", r.Inside, err)
		}
		if _, _, err := control.WriteMsgUnix([]byte{0}, rights, nil); err != nil {
			return err
		}
	}
	return nil
}

// relayListeners serves what [sendListeners] sends.
func relayListeners(control *net.UnixConn, routes []route) {
	for _, r := range routes {
		oob := make([]byte, unix.CmsgSpace(4))
		_, n, _, _, err := control.ReadMsgUnix(make([]byte, 1), oob)
		if err != nil {
			return // the init says why it ended
		}
		messages, _ := unix.ParseSocketControlMessage(oob[:n])
		for _, message := range messages {
			fds, _ := unix.ParseUnixRights(&message)
			for _, fd := range fds {
				file := os.NewFile(uintptr(fd), "listener")
				if listener, err := net.FileListener(file); err == nil {
					go r.serve(listener)
				}
				file.Close()
			}
		}
	}
}

// serve relays each connection to the route's target for as long as the job runs.
func (r route) serve(listener net.Listener) {
	for {
		inside, err := listener.Accept()
		if err != nil {
			time.Sleep(50 * time.Millisecond) // out of descriptors, until a relay ends
			continue
		}
		go r.relay(inside)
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
