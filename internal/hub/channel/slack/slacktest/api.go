package slacktest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// pageSize is small, as Slack's may be whatever the limit, so that clients must page.
const pageSize = 3

// A Fault spoils one call. The zero Fault lets it through.
type Fault struct {
	// Error is answered with "ok": false.
	Error string
	// RetryAfter is the seconds in a 429.
	RetryAfter int
	// LoseAnswer carries the call out, then answers 502.
	LoseAnswer bool
}

// Fail queues faults for the next calls of a method.
func (s *Server) Fail(method string, faults ...Fault) {
	s.change(func() { s.faults[method] = append(s.faults[method], faults...) })
}

type answer map[string]any

func refuse(code string) answer { return answer{"error": code} }

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	method := r.PathValue("method")
	token := cmp.Or(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), r.PostFormValue("token"))
	var fault Fault
	var result answer
	s.change(func() {
		if queued := s.faults[method]; len(queued) > 0 {
			fault, s.faults[method] = queued[0], queued[1:]
		}
		if token == BotToken {
			w.Header().Set("X-OAuth-Scopes", s.granted())
		}
		switch {
		case token != BotToken && token != AppToken:
			result = refuse("invalid_auth")
		case (token == AppToken) != (method == "apps.connections.open"):
			result = refuse("not_allowed_token_type")
		case s.lacking(method) != "":
			result = answer{"error": "missing_scope", "needed": s.lacking(method), "provided": s.granted()}
		case fault.Error != "" || fault.RetryAfter > 0:
			result = refuse(cmp.Or(fault.Error, "ratelimited"))
		default:
			result = s.call(method, r.PostForm)
		}
	})
	w.Header().Set("Content-Type", "application/json")
	if fault.LoseAnswer {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	if fault.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(fault.RetryAfter))
		w.WriteHeader(http.StatusTooManyRequests)
	}
	result["ok"] = result["error"] == nil
	_, _ = w.Write(encode(result))
}

func (s *Server) call(method string, form url.Values) answer {
	if found := s.lookUp(method, form); found != nil {
		return found
	}
	switch method {
	case "auth.test":
		return answer{"url": "https://team.slack.example/", "team": "Acme", "team_id": "T1", "user": "earshot", "user_id": BotUser, "bot_id": BotID}
	case "apps.connections.open":
		return answer{"url": "ws" + strings.TrimPrefix(s.web.URL, "http") + "/socket"}
	case "files.info":
		return s.describeFile(form.Get("file"))
	case "users.conversations":
		var list []answer
		for _, id := range s.members {
			if slices.Contains(strings.Split(cmp.Or(form.Get("types"), "public_channel"), ","), listedAs[s.typeOf(id)]) {
				list = append(list, s.describe(id))
			}
		}
		return page("channels", list, form)
	}
	// A post to a member goes to the app's conversation with them, which it begins if need be. USAM's is DSAM.
	if name, member := strings.CutPrefix(form.Get("channel"), "U"); member && method == "chat.postMessage" {
		if form.Set("channel", "D"+name); !slices.Contains(s.members, "D"+name) {
			s.members = append(s.members, "D"+name)
		}
	}
	if !slices.Contains(s.members, form.Get("channel")) {
		return refuse("channel_not_found")
	}
	switch method {
	case "conversations.info":
		return answer{"channel": s.describe(form.Get("channel"))}
	case "conversations.history", "conversations.replies":
		return s.list(form)
	case "chat.postMessage", "chat.postEphemeral", "chat.update":
		return s.post(method, form)
	}
	return refuse("unknown_method")
}

var listedAs = map[string]string{"channel": "public_channel", "group": "private_channel", "mpim": "mpim", "im": "im"}

// describe gives a conversation object, in which a private channel is a channel too.
func (s *Server) describe(id string) answer {
	kind := s.typeOf(id)
	if kind == "im" {
		return answer{"id": id, "is_im": true, "user": "U" + id[1:]}
	}
	return answer{
		"id": id, "name": cmp.Or(s.rooms[id].Name, strings.ToLower(id)), "is_member": slices.Contains(s.members, id),
		"is_archived": s.rooms[id].Archived, "is_channel": true, "is_group": false, "is_im": false, "is_mpim": kind == "mpim",
		"is_private": kind != "channel",
	}
}

// list gives a conversation newest first, or a thread oldest first with its parent.
func (s *Server) list(form url.Values) answer {
	root := form.Get("ts")
	if root != "" && s.find(form.Get("channel"), root) == nil {
		return refuse("thread_not_found")
	}
	var list []Message
	for _, stored := range s.messages {
		m := *stored
		belongs := m.ThreadTS == root || root == "" && m.ThreadTS == m.TS
		inRange := m.TS > form.Get("oldest") && m.TS < cmp.Or(form.Get("latest"), "9") ||
			form.Get("inclusive") == "1" && (m.TS == form.Get("oldest") || m.TS == form.Get("latest"))
		if m.Channel != form.Get("channel") || m.OnlyFor != "" || m.TS != root && (!belongs || !inRange) {
			continue
		}
		if m.Channel = ""; form.Get("include_all_metadata") != "1" && form.Get("include_all_metadata") != "true" {
			m.Metadata = nil
		}
		list = append(list, m)
	}
	if root == "" {
		slices.Reverse(list)
	}
	return page("messages", list, form)
}

func page[T any](name string, list []T, form url.Values) answer {
	start, _ := strconv.Atoi(form.Get("cursor"))
	end, next := min(start+pageSize, len(list)), ""
	if end < len(list) {
		next = strconv.Itoa(end)
	}
	return answer{name: list[min(start, end):end], "has_more": next != "", "response_metadata": answer{"next_cursor": next}}
}

type block struct {
	Type     string
	Text     struct{ Text string }
	Elements []struct {
		ActionID string `json:"action_id"`
		Value    string
		Text     struct{ Text string }
	}
}

func (s *Server) post(method string, form url.Values) answer {
	m := Message{Channel: form.Get("channel"), ThreadTS: form.Get("thread_ts"), User: BotUser, BotID: BotID,
		Text: form.Get("text"), OnlyFor: form.Get("user")}
	if form.Has("metadata") {
		m.Metadata = []byte(form.Get("metadata"))
	}
	if form.Has("blocks") {
		m.Blocks = []byte(form.Get("blocks"))
		var blocks []block
		if json.Unmarshal(m.Blocks, &blocks) != nil || slices.ContainsFunc(blocks, func(b block) bool {
			return b.Type == "section" && (b.Text.Text == "" || utf8.RuneCountInString(b.Text.Text) > 3000)
		}) {
			return refuse("invalid_blocks")
		}
	}
	switch {
	case m.Text == "" && m.Blocks == nil:
		return refuse("no_text")
	case utf8.RuneCountInString(m.Text) > 4000:
		return refuse("msg_too_long")
	case method == "chat.postEphemeral" && m.OnlyFor == "":
		return refuse("user_not_in_channel")
	case method != "chat.update":
		m = s.add(m)
		return answer{"channel": m.Channel, "ts": m.TS, "message_ts": m.TS}
	}
	old := s.find(m.Channel, form.Get("ts"))
	if old == nil || old.BotID != BotID {
		return refuse("cant_update_message")
	}
	old.Text, old.Blocks = m.Text, m.Blocks
	return answer{"channel": old.Channel, "ts": old.TS}
}
