package console

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"

	"earshot/internal/hub/api"
)

// forward has the API answer a request, as the visitor's. A route is a method and
// a path; the idempotency key and the JSON body may be empty.
func (v *visit) forward(w http.ResponseWriter, route, key string, body []byte) error {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(v.Context(), method, path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {key}}
	v.console.API.ServeHTTP(w, req)
	return nil
}

// call returns the body of the API's answer, or a [*api.Problem].
func (v *visit) call(route, key string, body []byte) ([]byte, error) {
	answer := httptest.NewRecorder()
	if err := v.forward(answer, route, key, body); err != nil {
		return nil, err
	}
	if answer.Code >= http.StatusMultipleChoices {
		problem := &api.Problem{Status: answer.Code, Detail: http.StatusText(answer.Code)}
		_ = json.Unmarshal(answer.Body.Bytes(), problem)
		return nil, problem
	}
	return answer.Body.Bytes(), nil
}

func get[T any](v *visit, path string) (value T, err error) {
	body, err := v.call("GET "+path, "", nil)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(body, &value)
}
