package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/lazy"
)

var (
	// Every request has the first two messages, so a fault there may be in all of them.
	laterMessage = lazy.Regexp(`\b(messages|input|contents)[.\[]([2-9]|\d\d)`)
	inContent    = lazy.Regexp(`^(messages|input|contents?|prompt|image_url|file_id|url)\b`)
	headerName   = lazy.Regexp(`\b(x|anthropic|openai|helicone|cf)-[a-z][a-z-]*[a-z]\b`)
	serverFlag   = lazy.Regexp(`(^|[\s'"(` + "`" + `])--[a-z]{2}`)
)

func (f *Failure) text() string { return strings.ToLower(f.Code + " " + f.Message) }

func (f *Failure) says(fragments ...string) bool {
	text := f.text()
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(text, fragment) })
}

func (f *Failure) is(statuses ...int) bool { return slices.Contains(statuses, f.status) }

// blamesContent reports whether the error points at a turn of the conversation, or at what the model wrote.
func (f *Failure) blamesContent() bool {
	return f.says("tool_use_failed", "output_parse_failed", "unsupported_file", "no tool output found", "no tool call found") ||
		laterMessage().MatchString(f.param+" "+f.text())
}

// leavesDoubt reports whether only another request can tell if the fault lies in the content or in the setup.
func (f *Failure) leavesDoubt(guess model.Fault) bool {
	return (guess == model.Setup || guess == model.Rejected) && f.is(400, 403, 406, 412, 415, 422) && !f.blamesContent() && !f.unpaid()
}

func (f *Failure) unpaid() bool {
	return f.is(402) || f.says("billing_error", "insufficient_quota", "insufficient_user_quota", "exceeded_current_quota",
		"insufficient balance", "credit balance", "spend limit", "spending limit", "usage limit", "key limit exceeded",
		"billing_not_active", "arrearage")
}

// classify finds the remedy. It reads the words before the status, since
// gateways change the status, and an error inside a stream has none.
func (c *call) classify(f *Failure) (fault model.Fault, fix string) {
	if fault := f.aboutContent(c.pictures); fault != "" {
		return fault, ""
	}
	if fix := cmp.Or(c.accountFix(f), c.addressFix(f), c.settingFix(f)); fix != "" {
		return model.Setup, fix
	}
	switch retry := f.header.Get("X-Should-Retry"); {
	case retry == "true":
		return model.Outage, ""
	case retry == "false" && !f.is(429):
		return model.Rejected, ""
	case f.is(408, 409, 424, 425, 429, 498, 499), f.status >= 500, f.status == 0 && !f.says("invalid_request", "invalid_prompt"):
		return model.Outage, ""
	}
	return model.Rejected, ""
}

// aboutContent returns the fault if the words name one that other content would mend.
func (f *Failure) aboutContent(pictures bool) model.Fault {
	switch {
	// The message quotes the model's call, whose words could be taken for any other fault. Local servers give 500 for it.
	case f.says("tool_use_failed", "output_parse_failed"),
		f.is(0, 500) && f.says("failed to parse", "does not match the expected", "error parsing tool call"):
		return model.Rejected
	case f.says("bound to a different conversation", "cannot be modified", "invalid `signature`", "invalid signature in thinking",
		"must be passed back", "reasoning_content is missing", "thought_signature", "thought signature", "invalid_encrypted_content",
		"provided without its required", "items are not persisted"):
		return model.StaleHistory
	case f.is(413), f.says("prompt is too long", "prompt too long", "context_length_exceeded", "exceeds the context window",
		"maximum context length", "exceeds the available context size", "exceed_context_size",
		"greater than the context length", "exceeded model token limit", "exceed context limit", "request_too_large",
		"request too large for", "too large to process", "maximum prompt length", "input is too long", "reduce the length of the messages"),
		// Rate limits are worded much like these.
		!f.is(429) && f.says("input token count", "prompt token count", "range of input length", "context window exceeds",
			"context length exceeded", "exceeds max length", "tokens + `max_new_tokens`"):
		return model.Overflow
	case f.says("content_filter", "content_policy", "content management policy", "content filtering policy", "was flagged",
		"content exists risk", "data_inspection_failed", "considered high risk", "prohibited_content", "violates usage guidelines"):
		return model.Refused
	case !pictures:
		return ""
	case f.says("support image", "support vision", "support multimodal", "image input is not supported",
		"image inputs are not supported", "required for image input", "only supported by certain models", "not a multimodal model",
		"unknown variant `image", "only supports text", "content must be a string"):
		return model.NoVision
	case f.says("too many images", "image(s) may be provided", "number of images", "too much media"):
		return model.StaleHistory
	// Local servers give 500 for a picture that they cannot read. A gateway's error page has the word in its markup.
	case f.says("image") && f.is(0, 400, 422, 500) && !f.says("<html"):
		return model.Rejected
	}
	return ""
}

func (c *call) section() string { return "[providers." + c.Provider + "]" }

func (c *call) accountFix(f *Failure) string {
	switch {
	case f.unpaid():
		return "add credit or raise the limit at the provider"
	case f.says("must be verified", "has been disabled", "terms acceptance", "location is not supported", "unsupported_country",
		"failed_precondition"):
		return "settle that in your account at the provider, or choose another model"
	case !f.is(401, 403) && !f.says("authentication_error", "permission_error", "invalid_api_key", "api key not valid",
		"incorrect api key", "invalid api key", "valid api key", "api key expired"):
		return ""
	case c.Via != "":
		return fmt.Sprintf("check the value and header of the credential that %s names on the runner %q", c.section(), c.Via)
	case len(c.Key.Refs) == 0:
		return "set key under " + c.section()
	}
	return "check the key in " + c.Key.places()
}

func (c *call) addressFix(f *Failure) string {
	switch {
	case f.status/100 == 3:
		return "redirects are not followed, so set base_url under " + c.section() + " to the final address"
	case f.says("support tool use"):
		return ""
	case f.is(404, 405, 410), f.says("model_not_found", "not_found_error", "model not exist", "invalid model", "invalid_model",
		"not a valid model", "supported api model names", "decommissioned", "unknown model", "model_not_supported"):
		return fmt.Sprintf("check the model's name, and base_url and format under %s (the call went to %s)", c.section(), c.url)
	}
	return ""
}

// settingFix is for an error that names something which every request has, or lacks.
func (c *call) settingFix(f *Failure) string {
	header := headerName().FindString(f.text())
	switch {
	case f.says("function tools with reasoning_effort", "does not support 'none'"):
		return `set format = "openai-responses" under ` + c.section()
	case f.says("does not support tools", "support tool use", "--jinja", "tool-call-parser", "function calling is not",
		"tool calling is not", "tool calling` is not"):
		return "choose a model, and a server setting, that can call tools"
	case !f.is(400, 412, 422) || f.blamesContent():
		return ""
	case serverFlag().MatchString(f.text()):
		return "start the server as it says"
	case header != "" && header != "anthropic-version":
		return fmt.Sprintf(`set headers = { %s = "…" } under %s`, header, c.section())
	case f.says("header") && header == "":
		return "check headers under " + c.section()
	case f.param != "" && !inContent().MatchString(f.param),
		f.says("effort", "max_tokens", "max_completion_tokens", "max_output_tokens", "anthropic-version", "stream_options",
			"unsupported parameter", "unknown parameter", "unrecognized request argument", "tools.", "tools["):
		return fmt.Sprintf("check the settings under %s and [providers.%s.models.%q]", c.section(), c.Provider, c.Model)
	}
	return ""
}
