package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// eachNetwork adds the oldest Landlock, which knows nothing of sockets.
func eachNetwork(t *testing.T, test func(*fixture)) {
	eachKind(t, test)
	t.Run("oldest landlock", func(t *testing.T) {
		f := newFixture(t, Landlock)
		f.box.abi = abiTruncate
		test(f)
	})
}

func TestServicesAreTheOnlyWaysOut(t *testing.T) {
	eachNetwork(t, func(f *fixture) {
		db := f.serve("tcp", "127.0.0.1:0", "db").Addr().String()
		_, port, _ := net.SplitHostPort(db)
		queue := f.serve("unix", f.home+"/queue.sock", "queue").Addr().String()
		f.write(f.home+"/tools/tool", "")
		f.policy.Readable = []string{f.home + "/tools"}
		f.policy.Services = map[string]string{"db": "localhost:" + port, "queue": queue}
		if out := f.works(f.fetch(db) + f.fetch(queue)); out != "db\nqueue" {
			f.Errorf("the services said %q", out)
		}

		f.Setenv("SSH_AUTH_SOCK", f.work+"/agent.sock")
		for _, outside := range [][2]string{
			{"tcp", "127.0.0.1:0"},
			{"tcp", "127.0.0.2:" + port}, // a service's port at another address
			{"unix", f.data + "/hub.sock"},
			{"unix", f.home + "/tools/daemon.sock"},
			{"unix", f.work + "/agent.sock"},
			{"unix", "@" + f.home},
		} {
			f.blocked(f.fetch(f.serve(outside[0], outside[1], canary).Addr().String()))
		}
	})
}

func TestNothingLeavesWithoutConnecting(t *testing.T) {
	eachNetwork(t, func(f *fixture) {
		udp, err := net.ListenPacket("udp", "127.0.0.1:0")
		must(f, err)
		defer udp.Close()
		gram, err := net.ListenPacket("unixgram", f.data+"/log.sock")
		must(f, err)
		defer gram.Close()
		tcp := f.serve("tcp", "127.0.0.1:0", canary).Addr().(*net.TCPAddr)
		f.blocked(
			f.python(fmt.Sprintf(`s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("127.0.0.1", %d)); s.send(b"x"); s.settimeout(20); s.recv(1)`, udp.LocalAddr().(*net.UDPAddr).Port)),
			f.python(`socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", "`+f.data+`/log.sock")`),
			f.python(fmt.Sprintf(`socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", %d))`, tcp.Port)),
			f.python(`socket.socket(socket.AF_INET, socket.SOCK_RAW, 1)`),
			f.python(`socket.socket(socket.AF_VSOCK)`),
		)
		f.works(f.python(fmt.Sprintf(`import contextlib
for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::ffff:127.0.0.1"):
  for flags in [0], [socket.MSG_MORE, 0]:
    with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as s:
      for flag in flags:
        with contextlib.suppress(OSError): s.sendmsg([b"x"], [], flag, (host, %d))
socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 0))`, udp.LocalAddr().(*net.UDPAddr).Port)))
		_, err = udp.WriteTo([]byte("first"), udp.LocalAddr())
		must(f, err)
		got := make([]byte, 9)
		if n, _, _ := udp.ReadFrom(got); string(got[:n]) != "first" {
			f.Errorf("the job's datagram %q arrived", got[:n])
		}
	})
}

const ownServers = `
for family, address in [(socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_INET, ("0.0.0.0", 0)),
        (socket.AF_UNIX, "own.sock"), (socket.AF_UNIX, "\0" + os.getcwd())]:
    server = socket.socket(family); server.bind(address); server.listen()
    client = socket.socket(family); client.settimeout(60); client.connect(server.getsockname())
    server.accept()[0].send(b"hi")
    assert client.recv(2) == b"hi"
`

func TestOwnServersWork(t *testing.T) {
	eachNetwork(t, func(f *fixture) { f.works(f.python(ownServers)) })
}

// Containers commonly deny pidfd_getfd, as the filter around this launcher does.
func TestLandlockConnectsWhereDescriptorsCannotBeBorrowed(t *testing.T) {
	f := newFixture(t, Landlock)
	cmd := f.command("bash", "-ec", f.python(ownServers))
	var out []byte
	var err error
	onSpareThread(func() {
		if _, err = installFilter(always(deny, unix.SYS_PIDFD_GETFD), 0); err == nil {
			out, err = cmd.CombinedOutput()
		}
	})
	if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestLandlockTiesServersToLoopback(t *testing.T) {
	f := newFixture(t, Landlock)
	f.works(f.python(`assert socket.socket().getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"`))
	f.blocked(f.python(`socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"")`))
}

func TestBrokerMayRestartDuringAJob(t *testing.T) {
	eachNetwork(t, func(f *fixture) {
		// The port is taken outside, which shows that the socket is what answers.
		f.policy.BrokerAddr = f.serve("tcp", "127.0.0.1:0", canary).Addr().String()
		f.policy.BrokerSocket = f.data + "/broker.sock"
		first := f.serve("unix", f.policy.BrokerSocket, "first")
		fetch := f.fetch(f.policy.BrokerAddr)
		cmd, out := f.start(fetch + "until test -e stopped; do sleep 0.02; done; echo asking\n" + fetch)
		first.Close()
		must(f, os.WriteFile(f.work+"/stopped", nil, 0o600))
		_, err := out.ReadString('\n')
		must(f, err)
		f.serve("unix", f.policy.BrokerSocket, "second")
		if rest, _ := io.ReadAll(out); strings.TrimSpace(string(rest)) != "second" {
			f.Errorf("after the restart the job read %q", rest)
		}
		must(f, cmd.Wait())
	})
}
