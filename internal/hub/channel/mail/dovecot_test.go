package mail

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/testenv"
)

// dovecotConfig is for Dovecot 2.3, run wholly as one unprivileged user.
const dovecotConfig = `
protocols = imap
listen = 127.0.0.1
ssl = no
base_dir = %[1]s/run
state_dir = %[1]s/state
log_path = /dev/stderr
mail_location = maildir:%[1]s/mail
first_valid_uid = 1
default_login_user = %[2]s
default_internal_user = %[2]s
default_internal_group = %[3]s
auth_mechanisms = plain
passdb {
  driver = static
  args = nopassword=y
}
userdb {
  driver = static
  args = uid=%[2]s gid=%[3]s home=%[1]s
}
service anvil {
  chroot =
}
service imap-login {
  chroot =
  inet_listener imap {
    port = %[4]s
  }
}
`

// startDovecot returns the port of a private Dovecot.
func startDovecot(r *rig) string {
	program := testenv.Program(r.t, "dovecot")
	account, err := user.Current()
	r.must(err)
	asRoot := account.Uid == "0"
	if asRoot { // Dovecot serves no mail as root
		account, err = user.Lookup("nobody")
		r.must(err)
	}
	group, err := user.LookupGroupId(account.Gid)
	r.must(err)
	dir, err := os.MkdirTemp("", "dovecot") // short, for its sockets' sake
	r.must(err)
	r.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	r.must(err)
	_, port, _ := net.SplitHostPort(spare.Addr().String())
	r.must(spare.Close())
	file := filepath.Join(dir, "dovecot.conf")
	r.must(os.WriteFile(file, fmt.Appendf(nil, dovecotConfig, dir, account.Username, group.Name, port), 0o644))

	log, err := os.Create(filepath.Join(dir, "log"))
	r.must(err)
	defer log.Close()
	r.must(log.Chmod(0o666))
	server := exec.Command(program, "-F", "-c", file)
	server.Env, server.Stderr, server.SysProcAttr = []string{}, log, &syscall.SysProcAttr{Setpgid: true}
	if asRoot {
		var id syscall.Credential
		_, err := fmt.Sscan(account.Uid+" "+account.Gid, &id.Uid, &id.Gid)
		r.must(err)
		r.must(os.Chown(dir, int(id.Uid), int(id.Gid)))
		server.SysProcAttr.Credential = &id
	}
	r.must(server.Start())
	r.t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL)
		_ = server.Wait()
		if text, _ := os.ReadFile(log.Name()); r.t.Failed() {
			r.t.Logf("%s", text)
		}
	})
	for giveUp := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", spare.Addr().String())
		if err == nil {
			r.must(conn.Close())
			return port
		}
		if time.Now().After(giveUp) {
			r.t.Fatal(err)
		}
	}
}

func TestAgainstDovecot(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	r.imap.Port = startDovecot(r)
	postman := r.connect().client // which is also the channel's first start
	deliver := func(raw []byte) {
		command := postman.Append("INBOX", int64(len(raw)), nil)
		_, err := command.Write(raw)
		r.must(err)
		r.must(command.Close())
		_, err = command.Wait()
		r.must(err)
	}
	deliver([]byte("not a header\r\n\r\nbody\r\n"))
	deliver(r.signed("1@x", "while down"))
	r.listen()
	r.hub.Wait(t, 2)
	deliver(r.signed("2@x", "live", "In-Reply-To: <1@x>"))
	if got, events := r.texts(3), r.hub.Events(); !slices.Equal(got, []string{"", "while down", "live"}) ||
		events[0].Kind != KindUnreadable || !events[2].Receipt.Woke || events[1].Receipt.ThreadID != events[2].Receipt.ThreadID {
		t.Errorf("stored %+v", events)
	}
}
