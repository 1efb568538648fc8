package wire

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/record"
)

const (
	maxErrorBody = 64 << 10
	// maxQuote is how much of a provider's message an error repeats.
	maxQuote      = 500
	maxRetryAfter = 24 * time.Hour
)

var errTooLarge = errors.New("answer too large")

// Fail makes the error of a call. The model's name is added on the way out.
func Fail(fault model.Fault, format string, args ...any) error {
	return &model.Error{Fault: fault, Message: fmt.Sprintf(format, args...)}
}

// Refusal makes the error of a call that the model would not answer, with whatever it gave for reasons.
func Refusal(reasons ...string) error {
	return Fail(model.Refused, "%s", strings.Join(slices.DeleteFunc(append([]string{"the model refused to answer"}, reasons...), Blank), ": "))
}

// A Failure is an error in a provider's own words, in a response or an event.
type Failure struct {
	// Code is the error's type and code.
	Code, Message string
	// param is the field of the request that it blames.
	param  string
	status int
	// header is nil for an error inside a stream.
	header http.Header
}

func (f *Failure) Error() string { return f.Message }

// UnmarshalJSON reads an error that is a string or an object.
func (f *Failure) UnmarshalJSON(data []byte) error {
	var fields struct {
		Message, Detail, Type, Param string
		// Gemini names the kind in Status, and Groq gives the number in StatusCode.
		Code, Status any
		StatusCode   any `json:"status_code"`
		Metadata     struct {
			Provider string `json:"provider_name"`
			Raw      json.RawMessage
		}
	}
	if json.Unmarshal(data, &f.Message) == nil {
		return nil
	}
	// What does not fit is quoted whole.
	_ = json.Unmarshal(data, &fields)
	f.Code, f.Message, f.param = fields.Type, cmp.Or(fields.Message, fields.Detail, string(data)), fields.Param
	for _, each := range []any{fields.Status, fields.StatusCode, fields.Code} {
		switch code := each.(type) {
		case string:
			f.Code += " " + code
		case float64:
			if code >= 400 && code < 600 {
				f.status = int(code)
			}
		}
	}
	f.passOn(fields.Metadata.Provider, fields.Metadata.Raw)
	return nil
}

// passOn adds the error of the provider behind a gateway, whose own message says next to nothing.
func (f *Failure) passOn(provider string, raw json.RawMessage) {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		text = string(raw)
	}
	// Only so much is ever shown, and the limit also ends the nesting.
	if Blank(text) || len(text) > maxErrorBody {
		return
	}
	inner := failureIn([]byte(text))
	f.Code, f.param = f.Code+" "+inner.Code, cmp.Or(inner.param, f.param)
	f.Message += ": " + strings.TrimPrefix(provider+": ", ": ") + inner.Message
}

// failureIn reads a body that is known to be an error, in whatever shape.
func failureIn(body []byte) *Failure {
	failure := parseFailure(body)
	if failure == nil && (json.Unmarshal(body, &failure) != nil || failure == nil) {
		return &Failure{Message: string(body)}
	}
	return failure
}

// parseFailure returns the error in a body, or nil. Gemini wraps it in a list.
func parseFailure(body []byte) *Failure {
	bodies := make([]struct{ Error *Failure }, 1)
	if json.Unmarshal(body, &bodies[0]) != nil && json.Unmarshal(body, &bodies) != nil || len(bodies) == 0 {
		return nil
	}
	return bodies[0].Error
}

// refusal reads a response that is not a success.
func refusal(response *http.Response) *Failure {
	// The status is enough to go on if the body breaks off.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBody))
	failure := failureIn(body)
	failure.status, failure.header = response.StatusCode, response.Header
	if location := response.Header.Get("Location"); location != "" {
		failure.Message = "moved to " + location
	}
	return failure
}

// explain turns whatever ended a call into a [*model.Error] without the key.
func (c *call) explain(err error) *model.Error {
	failed := model.Error{Fault: model.Outage, Message: c.quote(err.Error())}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, overLimit := errors.AsType[*http.MaxBytesError](err)
	if known, ok := errors.AsType[*model.Error](err); ok {
		failed = *known
		failed.Message = c.quote(known.Message)
	} else if failure, ok := errors.AsType[*Failure](err); ok {
		var fix string
		failed.Fault, fix = c.classify(failure)
		failed.RetryAfter, failed.Throttled = retryAfter(failure.header), failure.status == http.StatusTooManyRequests
		failed.Message = cmp.Or(failed.Message, http.StatusText(failure.status), "an error with no message")
		if failure.status != 0 {
			failed.Message = fmt.Sprintf("HTTP %d: %s", failure.status, failed.Message)
		}
		if failure.leavesDoubt(failed.Fault) {
			failed.Doubt = c.Name() + ": " + failed.Message
		}
		if fix != "" {
			failed.Message = strings.TrimSuffix(failed.Message, ".") + "; " + fix
		}
	} else if overLimit || errors.Is(err, errTooLarge) || errors.Is(err, bufio.ErrTooLong) {
		failed.Fault, failed.Message = model.Rejected, "the answer is over the size limit; set a lower max_output_tokens for the model"
	} else if badCertificate || errors.Is(err, http.ErrSchemeMismatch) {
		failed.Fault = model.Setup
		failed.Message += fmt.Sprintf("; check base_url under [providers.%s]", c.Provider)
	}
	failed.Message = c.Name() + ": " + failed.Message
	return &failed
}

// quote makes outside text one safe line. Providers echo a wrong key, whole or
// with its middle starred out.
func (c *call) quote(text string) string {
	words := strings.Fields(c.starOut(text))
	for i, word := range words {
		if strings.Contains(word, "***") {
			words[i] = "[key]"
		}
	}
	return record.Line(strings.Join(words, " "), maxQuote)
}

func retryAfter(header http.Header) time.Duration {
	var seconds float64
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		seconds = ms / 1000
	} else if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		seconds = s
	} else if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = time.Until(date).Seconds()
	}
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// Decode reads the data of an event. A field of an unforeseen type is skipped, as it would come again at every try.
func Decode(data []byte, event any) error {
	err := json.Unmarshal(data, event)
	if _, oddField := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !oddField {
		return Fail(model.Outage, "the stream holds a broken event: %v", err)
	}
	return nil
}
