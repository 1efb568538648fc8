package crew

import (
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// LastAsked returns the Thread and the address at which [Say] would post.
func LastAsked(r store.Reader, w record.Worker) (threadID string, to record.Address, err error) {
	waiting, err := venues(r, w)
	if err != nil {
		return "", record.Address{}, err
	}
	return waiting[0].threadID, waiting[0].to, nil
}
