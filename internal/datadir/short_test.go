package datadir

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestABrokerCanListenInALongDataFolder(t *testing.T) {
	d := Dir(filepath.Join(t.TempDir(), strings.Repeat("long", 40)))
	at, err := d.Broker()
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("unix", at.Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if _, err := os.Stat(d.Path("broker/control.sock")); err != nil {
		t.Error(err)
	}
}

func TestAnAnnexOutOfReachIsAnErrorThatNamesTheFix(t *testing.T) {
	d := Dir(t.TempDir())
	if err := os.Mkdir(d.Path("runner"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(d.Path("unmounted/home/clones/one"), d.Path(Annex)); err != nil {
		t.Fatal(err)
	}
	if _, err := d.OpenAnnex(false); err == nil || !strings.Contains(err.Error(), "remove the link "+d.Path(Annex)) {
		t.Errorf("got %v", err)
	}
}
