package broker

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"

	"earshot/internal/record"
	"earshot/internal/runner/broker/policy"
)

// checkPush lets a push through if it moves only the holder's own branch. It
// reports whether it has answered the client itself.
func (b *Broker) checkPush(c *call, needsApproval bool) (answered bool, err error) {
	if len(c.r.Header["Content-Encoding"]) > 0 || c.body != nil {
		return false, refuse(http.StatusForbidden, "bad_push", "A push must be in git's own format, with no Content-Encoding, so that its refs can be checked.")
	}
	push, err := policy.ReadPush(c.r.Body)
	if err != nil {
		return false, refuse(http.StatusForbidden, "bad_push", "This push cannot be checked: %v.", err)
	}
	switch {
	case !push.Only(c.holder.Branch) && c.holder.Branch == "":
		err = refuse(http.StatusForbidden, "other_branch", "This job has no branch of its own, so it cannot push.")
	case !push.Only(c.holder.Branch):
		err = refuse(http.StatusForbidden, "other_branch", "You may push only to your own branch, %s.", c.holder.Branch)
	case needsApproval:
		// The commands name the commits, and so stand for the pack, whose bytes may differ on a retry.
		line := fmt.Sprintf("%s wants to use %s to push to %s:", c.holder.Holder, c.entry.Credential, c.target)
		for _, update := range push.Updates {
			line += fmt.Sprintf(" %s from %.12s to %.12s", update.Ref, update.Old, update.New)
		}
		err = b.awaitApproval(c, line, "push", c.r.Method, c.entry.Host, c.target.RequestURI(), fmt.Sprint(push.Updates))
	}
	if r, ok := errors.AsType[*refusal](err); ok {
		if report := push.Rejection("Earshot's broker: " + record.Line(r.text, 900)); report != nil {
			b.recordRefusal(c, r.reason)
			// Git sends the whole pack before it reads, and may be gone by now.
			_, _ = io.Copy(io.Discard, c.r.Body)
			c.w.Header().Set("Content-Type", "application/x-git-receive-pack-result")
			c.w.Header().Set(RefusalHeader, r.reason)
			_, _ = c.w.Write(report)
			return true, nil
		}
	}
	// The server's own request keeps its body: it must see how much was read.
	c.r = c.r.WithContext(c.r.Context())
	c.r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(push.Head), c.r.Body))
	return false, err
}
