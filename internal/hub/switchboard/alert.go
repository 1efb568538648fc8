package switchboard

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"

	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// toldSetting has the faults that the owner was told of, by channel, so that their alerts
// are neither repeated nor left standing after a restart.
const toldSetting = "closed_channels"

// alert raises an alert for each closed channel, and takes back those that no longer hold.
func (b *Board) alert(ctx context.Context) {
	faults := map[string]string{}
	for name, l := range b.lines {
		if l.fault != "" {
			faults[name] = l.fault
		}
	}
	// Looking first spares a write at every try.
	told, err := toldOf(b.Intake.DB.Read(ctx))
	if err == nil && !maps.Equal(told, faults) {
		err = b.Intake.DB.Write(ctx, func(tx *store.Tx) error { return tell(tx, faults) })
	}
	if err != nil && ctx.Err() == nil {
		slog.Error("could not record which channels are closed", "error", err)
	}
}

func toldOf(r store.Reader) (told map[string]string, err error) {
	text, err := store.Setting(r, toldSetting)
	if text == "" || err != nil {
		return nil, err
	}
	return told, json.Unmarshal([]byte(text), &told)
}

func tell(tx *store.Tx, faults map[string]string) error {
	told, err := toldOf(tx)
	if err != nil {
		return err
	}
	for name, fault := range told {
		if faults[name] == fault {
			continue
		}
		if err := outbox.Resolve(tx, outbox.ChannelDown, "open "+name); err != nil {
			return err
		}
	}
	for name, fault := range faults {
		if err := outbox.TellOwner(tx, outbox.ChannelDown, "open "+name, "%s", fault); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(faults) // It has only strings.
	return store.SaveSetting(tx, toldSetting, string(text))
}
