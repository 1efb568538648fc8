package agent

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestSecondHandWordsExposeTheStepThatTheyWake(t *testing.T) {
	for kind, want := range map[record.Kind]string{"schedule": "true", record.KindReport: "false"} {
		t.Run(string(kind), func(t *testing.T) {
			storetest.Both(t, func(t *testing.T, db *store.DB) {
				storetest.Write(t, db, func(tx *store.Tx) error {
					chat, err := store.LocalThread(tx, store.ChatKey)
					if err != nil {
						return err
					}
					sent, err := store.AppendTrigger(tx, record.Trigger{ThreadID: chat, Kind: kind, SecondHand: true}, nil)
					return errors.Join(err, mailbox.Open(tx, testAgent, mailbox.WorkerRole, ""), mailbox.Deliver(tx, testAgent, sent, true, ""))
				})
				schedule(t, db, &oneTool{run: func(ctx context.Context, call *Call, _ struct{}) (Result, error) {
					exposed, err := Exposed(db.Read(ctx), call.Step)
					return Result{Text: fmt.Sprint(exposed)}, err
				}})
				if got := result(t, db); got != want {
					t.Errorf("exposed: %s, want %s", got, want)
				}
			})
		})
	}
}
