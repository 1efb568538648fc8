package spend

import (
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// Recheck lets the agents that are paused at a cap try again, as the caps have changed. Those still over one pause anew.
func Recheck(tx *store.Tx) error {
	reasons := []mailbox.Reason{mailbox.AtWorkerCap, mailbox.AtDayCap, mailbox.AtTotalCap}
	return store.ForEach(reasons, func(reason mailbox.Reason) error { return mailbox.ResumeAll(tx, reason) })
}
