package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"

	"earshot/internal/client"
)

// A recorder keeps the answer to a call of the API within this process.
type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header {
	if r.header == nil {
		r.header = http.Header{}
	}
	return r.header
}

func (r *recorder) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

func (r *recorder) problem() *client.Problem {
	problem := &client.Problem{Status: r.status, Detail: http.StatusText(r.status)}
	_ = json.Unmarshal(r.Bytes(), problem)
	return problem
}

// pass has the API answer a request, as the visitor's.
func (v *visit) pass(w http.ResponseWriter, call client.Request) error {
	var body io.Reader = http.NoBody
	if call.Body != nil {
		data, err := json.Marshal(call.Body)
		if err != nil {
			return err
		}
		body = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(v.Context(), call.Method, call.Path, body)
	if err != nil {
		return err
	}
	if call.Header != nil {
		req.Header = call.Header
	}
	req.Header.Set("Content-Type", "application/json")
	v.console.API.ServeHTTP(w, req)
	return nil
}

// call returns the body of the API's answer, or a [*client.Problem].
func (v *visit) call(call client.Request) ([]byte, error) {
	var answer recorder
	if err := v.pass(&answer, call); err != nil {
		return nil, err
	}
	if answer.status >= http.StatusMultipleChoices {
		return nil, answer.problem()
	}
	return answer.Bytes(), nil
}

func get[T any](v *visit, path string) (value T, err error) {
	body, err := v.call(client.Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(body, &value)
}
