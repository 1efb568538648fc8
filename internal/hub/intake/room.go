package intake

import (
	"context"
	"errors"
	"strings"

	"earshot/internal/hub/store"
)

// RoomPrefix makes a viewer of a room. No person, token or handle has a name that begins so.
const RoomPrefix = "room:"

func isRoom(privateTo string) bool { return strings.HasPrefix(privateTo, RoomPrefix) }

// errShared keeps an event that may be private out of a shared Thread. Its channel delivers it again.
var errShared = errors.New("the event may be private, and its Thread is shared")

// SharedKeys returns the keys of the shared Threads that begin with a prefix.
func (in *Intake) SharedKeys(ctx context.Context, prefix string) ([]string, error) {
	return store.Column[string](in.DB.Read(ctx), `SELECT key FROM threads WHERE private_to = '' AND NOT forgotten AND key LIKE $1`, prefix+"%")
}
