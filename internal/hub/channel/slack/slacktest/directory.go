package slacktest

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// A User is someone in the workspace's directory: a full member, unless a field says otherwise.
type User struct {
	ID, RealName, DisplayName string
	Bot, Deleted, Guest       bool
	// Team is set for someone of another organisation.
	Team string
}

// A Room describes a channel, which the app need not be in.
type Room struct {
	Name     string
	Archived bool
}

// A directory is who and what the workspace has, and what the app may do there.
type directory struct {
	users    []User
	rooms    map[string]Room
	withheld []string
}

// AddUsers puts people in the directory, which always has Slackbot and the app.
func (s *Server) AddUsers(users ...User) { s.change(func() { s.users = append(s.users, users...) }) }

// SetRoom describes a channel.
func (s *Server) SetRoom(id string, room Room) {
	s.change(func() {
		if s.rooms == nil {
			s.rooms = map[string]Room{}
		}
		s.rooms[id] = room
	})
}

// Withhold leaves the bot's token with all of the manifest's scopes but these.
func (s *Server) Withhold(scopes ...string) { s.change(func() { s.withheld = scopes }) }

func (d *directory) granted() string {
	all := strings.Fields(`app_mentions:read chat:write files:read users:read channels:history channels:read
		groups:history groups:read im:history im:read mpim:history mpim:read`)
	return strings.Join(slices.DeleteFunc(all, func(scope string) bool { return slices.Contains(d.withheld, scope) }), ",")
}

// lacking returns the scope that a method needs and the token lacks, or "".
func (d *directory) lacking(method string) string {
	needs := map[string]string{
		"users.list": "users:read", "users.info": "users:read", "files.info": "files:read", "chat.postMessage": "chat:write",
		"users.conversations": "channels:read", "conversations.info": "channels:read",
	}[method]
	if slices.Contains(d.withheld, needs) {
		return needs
	}
	return ""
}

func (d *directory) everyone() (all []answer) {
	// Slack does not mark Slackbot as a bot.
	for _, u := range append([]User{{ID: "USLACKBOT", RealName: "Slackbot"}, {ID: BotUser, RealName: "Earshot", Bot: true}}, d.users...) {
		all = append(all, answer{
			"id": u.ID, "team_id": cmp.Or(u.Team, "T1"), "name": strings.ToLower(u.ID), "real_name": u.RealName,
			"deleted": u.Deleted, "is_bot": u.Bot, "is_restricted": u.Guest,
			"profile": answer{"real_name": u.RealName, "display_name": u.DisplayName},
		})
	}
	return all
}

// lookUp answers the calls about people, and about channels that the app is not in. It gives nil for any other.
func (s *Server) lookUp(method string, form url.Values) answer {
	switch method {
	case "users.list":
		return page("members", s.everyone(), form)
	case "users.info":
		for _, user := range s.everyone() {
			if user["id"] == form.Get("user") {
				return answer{"user": user}
			}
		}
		return refuse("user_not_found")
	case "conversations.info":
		if _, known := s.rooms[form.Get("channel")]; known && s.typeOf(form.Get("channel")) == "channel" {
			return answer{"channel": s.describe(form.Get("channel"))}
		}
	}
	return nil
}
