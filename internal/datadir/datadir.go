// Package datadir names what a hub keeps in its data folder, for the hub itself
// and for clients on the same machine.
package datadir

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"earshot/internal/config"
	"earshot/internal/disk"
)

// The files in a data folder.
const (
	Database       = "earshot.db"
	Log            = "earshot.log"
	Token          = "token"
	URL            = "url"
	CallbackSecret = "callback-secret"
	// RunnerControl has the URL and the token by which a runner that is apart from its hub is reloaded.
	RunnerControl = "runner/control"
	// UsesPostgres is there if the folder's hub last ran on PostgreSQL.
	UsesPostgres = "uses-postgres"

	lock    = "earshot.lock"
	reserve = "reserve"
)

// reserveSize is many times what one start writes.
const reserveSize = 1 << 20

// A Dir is the path of a data folder.
type Dir string

// Default is EARSHOT_DATA, or else the user's own data folder.
func Default() string { return cmp.Or(os.Getenv("EARSHOT_DATA"), config.DefaultDataDir()) }

// Path returns the path of one of the folder's files.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Abs returns the folder by its absolute path.
func (d Dir) Abs() (Dir, error) {
	path, err := filepath.Abs(string(d))
	return Dir(path), err
}

// Make makes the folder if need be.
func (d Dir) Make() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("make the data folder: %w; choose another with --data", err)
	}
	return nil
}

// Lock makes the folder if need be, and keeps other hubs out of it until unlock
// is called or the process ends.
func (d Dir) Lock() (unlock func() error, err error) {
	if err := d.Make(); err != nil {
		return nil, err
	}
	file := flock.New(d.Path(lock))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is already in use by another Earshot process; "+
			"talk to that one with `earshot chat`, or choose another folder with --data", d)
	}
	return file.Unlock, nil
}

// LendRoom frees the room that the folder holds back, since even a start that is
// only to serve reads has to write a little. takeBack holds what is left of it.
func (d Dir) LendRoom() (takeBack func()) {
	_ = os.Truncate(d.Path(reserve), 0) // There is none before the first start.
	return func() {
		if file, err := os.OpenFile(d.Path(reserve), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			// Zeros would hold nothing on a file system that compresses.
			_, _ = io.CopyN(file, rand.Reader, reserveSize)
			file.Close()
		}
	}
}

// Read returns the value in one of the small files, or "" if there is none.
func (d Dir) Read(name string) (string, error) {
	value, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return strings.TrimSpace(string(value)), err
}

// Write replaces the value in one of the small files.
func (d Dir) Write(name, value string) error {
	return disk.Replace(d.Path(name), []byte(value+"\n"), 0o600)
}

// OwnerToken returns EARSHOT_TOKEN, or else the token that is made on first use.
func (d Dir) OwnerToken() (string, error) {
	if token := strings.TrimSpace(os.Getenv("EARSHOT_TOKEN")); token != "" {
		return token, nil
	}
	return d.keep(Token, "earshot_"+strings.ToLower(rand.Text()))
}

// SigningSecret returns the secret for callbacks that is made on first use.
func (d Dir) SigningSecret() (string, error) {
	return d.keep(CallbackSecret, "whsec_"+base64.StdEncoding.EncodeToString([]byte(rand.Text() + rand.Text())[:48]))
}

// RunnerIdentity returns the secret by which a hub knows this folder's runner
// again. It is made on first use, and stays with the runner's clones and jobs.
func (d Dir) RunnerIdentity() (string, error) {
	identity, err := d.keep("runner/identity", rand.Text())
	if err != nil {
		return "", fmt.Errorf("keep the runner's identity: %w", err)
	}
	return identity, nil
}

// Broker places a broker in the folder, with a token that is made on first use.
func (d Dir) Broker() (config.Broker, error) {
	const token = "broker/token"
	_, err := d.keep(token, rand.Text())
	return config.Broker{Socket: d.Path("broker/control.sock"), Token: "file:" + d.Path(token)}, err
}

func (d Dir) keep(name, fresh string) (string, error) {
	if value, err := d.Read(name); value != "" || err != nil {
		return value, err
	}
	if err := os.MkdirAll(filepath.Dir(d.Path(name)), 0o700); err != nil {
		return "", err
	}
	return fresh, d.Write(name, fresh)
}
