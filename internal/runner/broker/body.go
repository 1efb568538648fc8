package broker

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

// maxHeldBody is the largest body that is read ahead, to approve or to check it.
const maxHeldBody = 8 << 20

// readBody moves the request's body into c.body.
func (c *call) readBody() error {
	if c.body == nil && c.r.ContentLength <= maxHeldBody {
		if err := c.readAhead(); err != nil {
			return err
		}
	}
	if c.body == nil {
		return refuse(http.StatusRequestEntityTooLarge, "too_large", "A form, or a body that needs approval, can be 8 MiB at most.")
	}
	return nil
}

// readAhead is like readBody, but leaves a body that is too long to be streamed.
func (c *call) readAhead() error {
	body, err := io.ReadAll(io.LimitReader(c.r.Body, maxHeldBody+1))
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused
	} else if err != nil {
		return refuse(http.StatusBadRequest, "bad_body", "The request's body was cut short: %v", err)
	}
	if len(body) > maxHeldBody {
		c.replaceBody(io.MultiReader(bytes.NewReader(body), c.r.Body))
	} else {
		c.body = body
	}
	return nil
}

// replaceBody leaves the server's own request its body: it must see how much was read.
func (c *call) replaceBody(body io.Reader) {
	c.r = c.r.WithContext(c.r.Context())
	c.r.Body = struct {
		io.Reader
		io.Closer
	}{body, c.r.Body}
}
