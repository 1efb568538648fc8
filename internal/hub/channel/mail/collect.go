package mail

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/emersion/go-imap/v2"
)

const (
	// maxSize is how much of one mail is fetched.
	maxSize = 16 << 20
	// retryFor is how long a mail is tried before it is stored as unproven.
	retryFor = 24 * time.Hour
)

// A cursor is our place in the mailbox.
type cursor struct {
	Validity uint32   `json:"uid_validity"`
	Next     imap.UID `json:"next_uid"`
	// Started and Checked find the place again when the server renumbers.
	Started time.Time `json:"started"`
	Checked time.Time `json:"checked"`
	// PutOff holds mail before Next that is still to be stored, and since when.
	PutOff map[imap.UID]time.Time `json:"put_off"`
}

// cursorKey names the mailbox, since UIDs mean nothing in another.
func (c *Channel) cursorKey() string {
	return Source + ":v1:cursor:" + c.username() + "@" + c.imap.Host + "/" + c.mailbox()
}

func (s *session) save(ctx context.Context) error {
	text, err := json.Marshal(s.cursor)
	if err != nil {
		return err
	}
	return s.hub.Save(ctx, s.cursorKey(), string(text))
}

// resume loads the cursor. A first start begins after the newest mail.
func (s *session) resume(ctx context.Context, box *imap.SelectData) error {
	saved, err := s.hub.Load(ctx, s.cursorKey())
	if err != nil {
		return err
	}
	now := time.Now().Truncate(time.Second)
	s.cursor = cursor{Validity: box.UIDValidity, Next: box.UIDNext, Started: now, Checked: now, PutOff: map[imap.UID]time.Time{}}
	if box.UIDNext == 0 { // old servers may leave it out
		all, err := s.search(&imap.SearchCriteria{})
		if err != nil {
			return err
		}
		s.cursor.Next = slices.Max(append(all, 0)) + 1
	}
	if saved != "" {
		var old cursor
		if err := json.Unmarshal([]byte(saved), &old); err != nil {
			return fmt.Errorf("read the saved cursor: %w", err)
		}
		if old.Validity == box.UIDValidity {
			s.cursor = old
		} else if err := s.findByDate(old); err != nil {
			return err
		}
	}
	return s.save(ctx)
}

// findByDate queues what may have come since the old cursor, whose UIDs are
// void. Mail that was stored already is known by its key.
func (s *session) findByDate(old cursor) error {
	since := slices.MinFunc(append(slices.Collect(maps.Values(old.PutOff)), old.Checked), time.Time.Compare).Add(-time.Hour)
	if since.Before(old.Started) {
		since = old.Started
	}
	s.cursor.Started = old.Started
	// The search goes by whole days, in the server's zone.
	uids, err := s.search(&imap.SearchCriteria{Since: since.AddDate(0, 0, -2)})
	if err != nil || len(uids) == 0 {
		return err
	}
	found, err := s.client.Fetch(imap.UIDSetNum(uids...), &imap.FetchOptions{UID: true, InternalDate: true}).Collect()
	for _, m := range found {
		if !m.InternalDate.Before(since) {
			s.cursor.PutOff[m.UID] = time.Now()
		}
	}
	return err
}

func (s *session) search(criteria *imap.SearchCriteria) ([]imap.UID, error) {
	found, err := s.client.UIDSearch(criteria, nil).Wait()
	if err != nil {
		return nil, err
	}
	return found.AllUIDs(), nil
}

// collect stores new mail and tries again what was put off, oldest first.
func (s *session) collect(ctx context.Context) error {
	s.watchdog.Reset(exchangeTimeout)
	started := time.Now()
	if err := s.client.Noop().Wait(); err != nil { // a session learns of mail only when told
		return err
	}
	uids, err := s.search(&imap.SearchCriteria{UID: []imap.UIDSet{{{Start: s.cursor.Next}}}})
	if err != nil {
		return err
	}
	// An open range always includes the newest mail, however old.
	uids = slices.DeleteFunc(uids, func(uid imap.UID) bool { return uid < s.cursor.Next })
	uids = slices.AppendSeq(uids, maps.Keys(s.cursor.PutOff))
	slices.Sort(uids)
	for _, uid := range uids {
		if err := s.take(ctx, uid); err != nil {
			return err
		}
	}
	s.cursor.Checked = started
	return s.save(ctx)
}

// take stores one mail or puts it off. Only a lost connection or hub is an error.
func (s *session) take(ctx context.Context, uid imap.UID) error {
	s.watchdog.Reset(exchangeTimeout)
	since, tried := s.cursor.PutOff[uid]
	if !tried {
		since = time.Now()
	}
	lastTry := time.Since(since) > retryFor
	section := &imap.FetchItemBodySection{Peek: true, Partial: &imap.SectionPartial{Size: maxSize + 1}}
	options := &imap.FetchOptions{UID: true, BodySection: []*imap.FetchItemBodySection{section}}
	found, err := s.client.Fetch(imap.UIDSetNum(uid), options).Collect()
	if _, refused := errors.AsType[*imap.Error](err); err != nil && !refused {
		return err
	}
	for _, m := range found { // none if it was deleted meanwhile
		if err == nil && m.UID == uid && len(m.BodySection) > 0 {
			err = s.store(ctx, m.BodySection[0].Bytes, lastTry)
		}
	}
	if err != nil && lastTry {
		name := fmt.Sprintf("UID %d of %s (UIDVALIDITY %d)", uid, s.mailbox(), s.cursor.Validity)
		_, err = s.hub.Submit(ctx, unreadable([]byte(name), err))
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	delete(s.cursor.PutOff, uid)
	if err != nil {
		slog.Warn("mail: a message is put off", "uid", uid, "error", err)
		s.cursor.PutOff[uid] = since
	}
	s.cursor.Next = max(s.cursor.Next, uid+1)
	return s.save(ctx)
}

func (c *Channel) store(ctx context.Context, raw []byte, lastTry bool) error {
	event, err := c.event(ctx, raw)
	if err != nil && !lastTry {
		return err
	}
	_, err = c.hub.Submit(ctx, event)
	return err
}
