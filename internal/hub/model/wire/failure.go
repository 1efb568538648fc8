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

// A Failure is an error in a provider's own words, in a response or an event.
type Failure struct {
	// Code is the error's type and code.
	Code, Message string
	status        int
	header        http.Header
}

func (f *Failure) Error() string { return f.Message }

// UnmarshalJSON reads an error that is a string or an object.
func (f *Failure) UnmarshalJSON(data []byte) error {
	var fields struct {
		Message, Type string
		Code          any
	}
	if json.Unmarshal(data, &f.Message) == nil {
		return nil
	}
	// What does not fit is quoted whole.
	_ = json.Unmarshal(data, &fields)
	f.Code, f.Message = fields.Type, cmp.Or(fields.Message, string(data))
	switch code := fields.Code.(type) {
	case string:
		f.Code += " " + code
	case float64:
		if code >= 400 && code < 600 {
			f.status = int(code)
		}
	}
	return nil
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
	failure := cmp.Or(parseFailure(body), &Failure{Message: string(body)})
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

// classify finds the remedy. It reads the words before the status, since
// gateways change the status, and an error inside a stream has none.
func (c *call) classify(f *Failure) (fault model.Fault, fix string) {
	text := strings.ToLower(f.Code + " " + f.Message)
	says := func(fragments ...string) bool {
		return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(text, fragment) })
	}
	is := func(statuses ...int) bool { return slices.Contains(statuses, f.status) }
	section := "[providers." + c.Provider + "]"
	switch {
	case says("bound to a different conversation", "cannot be modified", "invalid `signature`", "invalid signature in thinking",
		"must be passed back", "reasoning_content is missing", "thought_signature", "thought signature", "invalid_encrypted_content",
		"provided without its required", "items are not persisted"):
		return model.StaleHistory, ""
	case is(413), says("prompt is too long", "prompt too long", "context_length_exceeded", "exceeds the context window",
		"maximum context length", "exceeds the available context size", "exceed_context_size", "input token count",
		"greater than the context length", "exceeded model token limit", "exceed context limit", "request_too_large",
		"request too large for", "too large to process"):
		return model.Overflow, ""
	case is(402), says("billing_error", "insufficient_quota", "insufficient_user_quota", "exceeded_current_quota", "insufficient balance",
		"credit balance", "spend limit", "spending limit", "usage limit"):
		return model.Setup, "add credit or raise the limit at the provider"
	case is(401, 403), says("authentication_error", "permission_error", "invalid_api_key", "api key not valid"):
		if c.Via != "" {
			return model.Setup, fmt.Sprintf("check the value and header of the credential that %s names on the runner %q", section, c.Via)
		}
		if len(c.Key.Refs) == 0 {
			return model.Setup, "set key under " + section
		}
		return model.Setup, "check the key in " + c.Key.places()
	case c.pictures && says("support image", "support vision", "support multimodal", "image input is not supported",
		"image inputs are not supported", "required for image input", "only supported by certain models", "not a multimodal model",
		"unknown variant `image", "only supports text", "content must be a string"):
		return model.NoVision, ""
	case c.pictures && says("too many images", "image(s) may be provided", "number of images", "too much media"):
		return model.StaleHistory, ""
	// Local servers give 500 for a picture that they cannot read. A gateway's error page has the word in its markup.
	case c.pictures && says("image") && is(0, 400, 422, 500) && !says("<html"):
		return model.Rejected, ""
	case f.status/100 == 3:
		return model.Setup, "redirects are not followed, so set base_url under " + section + " to the final address"
	case is(404, 405), says("model_not_found", "not_found_error", "model not exist", "invalid model",
		"not a valid model", "supported api model names"):
		return model.Setup, fmt.Sprintf("check the model's name, and base_url and format under %s (the call went to %s)", section, c.url)
	case says("function tools with reasoning_effort", "does not support 'none'"):
		return model.Setup, `set format = "openai-responses" under ` + section
	case says("does not support tools", "--jinja"):
		return model.Setup, "choose a model, and a server setting, that can call tools"
	case is(400, 422) && says("effort", "max_tokens", "max_completion_tokens", "max_output_tokens", "anthropic-version"):
		return model.Setup, fmt.Sprintf("check the settings under %s and [providers.%s.models.%q]", section, c.Provider, c.Model)
	case f.header.Get("X-Should-Retry") == "true":
		return model.Outage, ""
	// llama.cpp gives 500 when it cannot read what the model wrote.
	case f.header.Get("X-Should-Retry") == "false" && !is(429), says("failed to parse", "does not match the expected"):
		return model.Rejected, ""
	case is(408, 409, 429), f.status >= 500, f.status == 0 && !says("invalid_request", "invalid_prompt"):
		return model.Outage, ""
	}
	return model.Rejected, ""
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

// Decode reads the data of an event.
func Decode(data []byte, event any) error {
	if err := json.Unmarshal(data, event); err != nil {
		return Fail(model.Outage, "the stream holds a broken event: %v", err)
	}
	return nil
}
