package earlier

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"earshot/internal/digest"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// canReport leaves out what only repeats a failure: Earshot's own words, and people's on a code host.
func canReport(kind record.Kind, onCodeHost bool) bool {
	return kind == record.KindCIFailed || !onCodeHost && (kind == record.KindMessage || kind == "webhook")
}

// FailedIn returns the tests that an event reports as failed.
func FailedIn(kind record.Kind, onCodeHost bool, text string, body []byte) (tests []digest.Test) {
	if !canReport(kind, onCodeHost) {
		return nil
	}
	// A code host's payload has descriptions and commit messages, and no log.
	if onCodeHost && json.Valid(body) {
		body = nil
	}
	for _, log := range [][]byte{body, []byte(text)} {
		if len(log) > 0 && len(tests) == 0 {
			tests, _ = digest.Failures(bytes.NewReader(unwrap(log))) // Reading from memory cannot fail.
		}
	}
	if len(tests) == 0 && kind != record.KindMessage {
		tests = testsSaidToFail(text)
	}
	return tests[:min(len(tests), digest.MaxFailures)]
}

// unwrap returns the strings of a JSON payload, any of which may be a log, and other text as it is.
func unwrap(payload []byte) (log []byte) {
	// Most payloads have no log, and intake is spared decoding them.
	if !bytes.Contains(payload, []byte(`\n`)) && !bytes.Contains(payload, []byte("FAIL")) || !json.Valid(payload) {
		return payload
	}
	for text := range digest.Strings(bytes.NewReader(payload)) {
		log = append(append(log, text...), '\n')
	}
	return log
}

// AddFailures stores what [FailedIn] found in a Trigger. A stranger's mere message is no evidence.
func AddFailures(tx *store.Tx, t record.Trigger, tests []digest.Test) error {
	if t.Outside && t.Kind == record.KindMessage {
		return nil
	}
	for i, test := range tests {
		err := tx.Exec(`INSERT INTO failed_tests (trigger_id, seq, test, scope, created) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			t.ID, i, tx.Redact(test.Name), tx.Redact(test.Scope), t.Time.UnixMilli())
		if err != nil {
			return err
		}
	}
	return nil
}

// Tackle is the [agent.Check] that stores, before a Worker's first step, which tests it is started on.
func Tackle(db *store.DB) agent.Check {
	return func(ctx context.Context, a agent.Agent) error {
		if !a.IsWorker() {
			return nil
		}
		if steps, _, err := agent.Progress(db.Read(ctx), a.ID); steps > 0 || err != nil {
			return err
		}
		if tests, err := tackled(db.Read(ctx), a.ID); len(tests) == 0 || err != nil {
			return err
		}
		return agent.Write(ctx, db, a, func(tx *store.Tx) error { return addTackled(tx, a.ID) })
	}
}

// tackled leaves out what may be no test, unless one of that name has failed.
func tackled(r store.Reader, workerID string) (tests []subject, _ error) {
	w, err := crew.Get(r, workerID)
	if err != nil || w.Forgotten {
		return nil, err
	}
	s, err := startOf(r, store.Viewer(w.PrivateTo), w)
	if err != nil {
		return nil, err
	}
	for _, t := range slices.DeleteFunc(s.tests, func(t subject) bool { return t.aside }) {
		known := t.failed || isSurely(t.Test)
		if !known {
			if known, err = store.Exists(r, `SELECT 1 FROM failed_tests WHERE test = $1 LIMIT 1`, t.Name); err != nil {
				return nil, err
			}
		}
		if known {
			tests = append(tests, t)
		}
	}
	return tests, nil
}

// addTackled reads within the write, so that it stores no name that was just forgotten.
func addTackled(tx *store.Tx, workerID string) error {
	tests, err := tackled(tx, workerID)
	for i := 0; i < len(tests) && err == nil; i++ {
		err = tx.Exec(`INSERT INTO tackled_tests (source_id, worker_id, seq, test, scope, started)
			SELECT $1, id, $3, $4, $5, created FROM workers WHERE id = $2 ON CONFLICT DO NOTHING`,
			tests[i].source, workerID, i, tests[i].Name, tests[i].Scope)
	}
	return err
}

// Forget erases the names that were taken from a Trigger or from a Worker's task.
func Forget(tx *store.Tx, id string) error {
	return errors.Join(tx.Exec(`DELETE FROM failed_tests WHERE trigger_id = $1`, id), tx.Exec(`DELETE FROM tackled_tests WHERE source_id = $1`, id))
}
