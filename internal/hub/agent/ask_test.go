package agent

import (
	"testing"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
)

func TestOnlyAnOutageThatLastsIsBlamedOnPictures(t *testing.T) {
	p := prompt{step: window.Step{Pictures: make([]window.Picture, 1)}}
	for _, reason := range []mailbox.Reason{mailbox.ForProvider, mailbox.ForDatabase} {
		var h holder
		for h.Reason = reason; h.Delays <= lastingOutage; h.Delays++ {
			blamed := h.picturesToBlame(p, &model.Error{Fault: model.Outage}) != ""
			if blamed != (reason == mailbox.ForProvider && h.Delays == lastingOutage) {
				t.Errorf("after %d waits for %s, blamed is %v", h.Delays, reason, blamed)
			}
		}
	}
}
