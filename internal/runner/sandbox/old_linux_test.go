package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"earshot/internal/testenv"
)

// oldBubblewrap stands in front of the real one, and knows no option that came after 0.6.1.
const oldBubblewrap = `#!/bin/sh
for word; do
	case $word in
	--) break ;;
	--help) echo 'usage: bwrap [OPTIONS...] [--] COMMAND [ARGS...]'; exit ;;
	--disable-userns | --assert-userns-disabled | --size | --argv0 | --*bind-fd | --*overlay* | --level-prefix)
		echo "bwrap: Unknown option $word" >&2; exit 1 ;;
	esac
done
exec %s "$@"
`

func TestOldBubblewrapWorksAndDeniesUserNamespaces(t *testing.T) {
	bin := t.TempDir()
	must(t, os.WriteFile(bin+"/bwrap", fmt.Appendf(nil, oldBubblewrap, testenv.Program(t, "bwrap")), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	f := newFixture(t, Bubblewrap)
	got := f.works(f.python(fmt.Sprintf(`import ctypes, errno, threading
libc = ctypes.CDLL(None, use_errno=True)
for call, flags in (%d, %d), (%d, %d), (%d, 0):
    print(libc.syscall(call, flags, 0, 0, 0, 0), errno.errorcode[ctypes.get_errno()])
threading.Thread(target=print, args=["threads work"]).start()`,
		unix.SYS_UNSHARE, unix.CLONE_NEWUSER, unix.SYS_CLONE, unix.CLONE_NEWUSER|int(unix.SIGCHLD), unix.SYS_CLONE3)))
	if want := "-1 EPERM,-1 EPERM,-1 ENOSYS,threads work"; strings.ReplaceAll(got, "\n", ",") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
