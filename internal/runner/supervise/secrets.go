package supervise

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"earshot/internal/disk"
	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

// Hide sets what every job scrubs from its output, the running ones too: once it
// returns, none stores any of it. A job that cannot be told is stopped.
func (s *Spool) Hide(known redact.Knowledge) {
	s.claims.Lock()
	defer s.claims.Unlock()
	s.known = encodeKnown(known)
	state, _, _ := s.State() // a closed spool has no jobs to tell
	for _, job := range state.Jobs {
		if !job.Status.Ended() && tell(s.jobDir(job.ID), s.known) != nil {
			_ = requestStop(s.jobDir(job.ID)) // the disk is full, which ends the job anyway
		}
	}
	for _, m := range s.allMachines() {
		if seal(m.dir, m.Recipient, s.known) != nil {
			m.kill()
		}
	}
}

// encodeKnown uses gob, since JSON would alter a value that is not UTF-8.
func encodeKnown(known redact.Knowledge) []byte {
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(known) // it has only text and numbers
	return encoded.Bytes()
}

// tell leaves a file that only the job's supervisor can open. Unlike a pipe, a file
// is whole or absent, wherever a crash falls.
func tell(dir string, known []byte) error {
	var h header
	if err := disk.Load(filepath.Join(dir, headerFile), &h); err != nil || h.Recipient == "" {
		return nil // it has yet to start, runs in a machine, or is the job of a release that took no news
	}
	return seal(dir, h.Recipient, known)
}

func seal(dir, publicKey string, known []byte) error {
	recipient, err := age.ParseX25519Recipient(publicKey)
	if err != nil {
		return err
	}
	var sealed bytes.Buffer
	writer, err := age.Encrypt(&sealed, recipient)
	if err != nil {
		return err
	}
	_, err = writer.Write(known)
	path := filepath.Join(dir, secretsFile)
	if err := errors.Join(err, writer.Close(), os.WriteFile(path+".new", sealed.Bytes(), 0o600)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// followSecrets returns a set that keeps up with the runner, and by itself with the
// user's files, so that it does so while the runner is down too.
func followSecrets(dir string, o order) (*redact.Set, error) {
	identity, err := age.ParseX25519Identity(o.Identity)
	if err != nil {
		return nil, err
	}
	set := new(redact.Set)
	learn := func(encoded io.Reader) {
		var known redact.Knowledge
		if gob.NewDecoder(encoded).Decode(&known) == nil {
			set.Put("runner", known)
		}
	}
	learn(bytes.NewReader(o.Known))

	var last keyfile.Stamp
	path := filepath.Join(dir, secretsFile)
	set.Poll(func() {
		info, err := os.Stat(path)
		if err != nil || last.Same(keyfile.StampOf(info)) {
			return
		}
		last = keyfile.StampOf(info)
		sealed, _ := os.ReadFile(path) // an empty one does not open
		if opened, err := age.Decrypt(bytes.NewReader(sealed), identity); err == nil {
			learn(opened)
		}
	})

	var watch keyfile.Watch
	watch.Add(o.Spec.Files, o.Spec.Folders)
	watch.Follow(set, time.Now())
	return set, nil
}
