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

// alert raises an alert for each fault. It takes back those that have changed on this hub or, if afresh,
// all that do not hold here. Hubs that did so at every try would undo each other's alerts for ever.
func (b *Board) alert(ctx context.Context, afresh bool) {
	compare := func(r store.Reader) (told, wanted map[string]string, err error) {
		told, err = toldOf(r)
		wanted = map[string]string{}
		if !afresh {
			maps.Copy(wanted, told)
		}
		for name, l := range b.lines {
			if l.fault != l.told || wanted[name] == "" {
				wanted[name] = l.fault
			}
		}
		maps.DeleteFunc(wanted, func(_, fault string) bool { return fault == "" })
		return told, wanted, err
	}
	// Looking first spares a write at every try.
	told, wanted, err := compare(b.Intake.DB.Read(ctx))
	if err == nil && !maps.Equal(told, wanted) {
		err = b.Intake.DB.Write(ctx, func(tx *store.Tx) error {
			told, wanted, err := compare(tx)
			if err != nil {
				return err
			}
			return tell(tx, told, wanted)
		})
	}
	if err == nil {
		for _, l := range b.lines {
			l.told = l.fault
		}
	} else if ctx.Err() == nil {
		slog.Error("could not record which channels are closed", "error", err)
	}
}

func toldOf(r store.Reader) (told map[string]string, err error) {
	text, err := store.Setting(r, toldSetting)
	if text == "" || err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(text), &told)
	return told, err
}

func tell(tx *store.Tx, told, faults map[string]string) error {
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
