package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/connect"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

const (
	// maxMembers bounds the wait, as Slack gives about 4,000 a minute.
	maxMembers = 5000
	maxShown   = 50
)

// A Setup is one run of `earshot slack connect`. Its fields are references, but for the URL, and may be empty.
type Setup struct{ BotToken, AppToken, SigningSecret, APIURL string }

// Connect implements [connect.Setup].
func (s Setup) Connect(ctx context.Context, d connect.Dialog, schema config.Schema, cfg *config.Config,
	resolve channel.Resolver) (changed bool, err error) {
	section, err := s.sectionToTry(schema, config.SectionOf[Config](cfg))
	if err != nil {
		return false, err
	}
	c, err := New(section, nil, resolve)
	if err != nil {
		return false, err
	}
	var found channel.Finding
	if err := c.try(ctx, &found); err != nil {
		found.Fault("%v", err)
	} else {
		d.Say("Earshot %s.", found.Summary)
	}
	if err := d.Report(found); err != nil {
		return false, err
	}
	b, err := c.signIn(ctx)
	if err != nil {
		return false, err
	}
	c.showChannels(ctx, d, cfg, b)
	if d.CheckOnly {
		return false, nil
	}
	offer := connect.Offer{Source: Source, Who: "the members of " + record.Line(b.self.Team, 60), Counting: cfg.TrustedOn(Source)}
	offer.AsHandle = func(word string) string { return memberID().FindString(strings.ToUpper(word)) }
	offer.Candidates, offer.Unlisted = c.members(ctx, b)
	chosen, err := d.Choose(cfg, offer)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return false, err
	}
	if err := d.Name(cfg, Source, chosen); err != nil {
		return false, err
	}
	changed, err = schema.Edit(cfg.Path, func(before *config.Config, e *config.Editor) error {
		has := config.SectionOf[Config](before).keys()
		for i, key := range section.keys() {
			if has[i].value == "" && key.value != "" {
				e.Set([]string{Source}, key.name, key.value)
			}
		}
		connect.Write(e, Source, chosen)
		return nil
	})
	if err != nil {
		return false, err
	}
	d.Confirm(cfg, changed, chosen)
	if len(chosen)+len(offer.Counting) == 0 {
		d.Say("Nobody counts yet, so Earshot will answer nobody there. Run this again with --trust and your member ID.")
	}
	return changed, nil
}

type key struct{ name, value string }

func (cfg Config) keys() []key {
	return []key{{"bot_token", cfg.BotToken}, {"app_token", cfg.AppToken}, {"signing_secret", cfg.SigningSecret}, {"api_url", cfg.APIURL}}
}

// sectionToTry fills in what the configured section lacks. What it has is never
// replaced, or a token could be sent to another host than its own.
func (s Setup) sectionToTry(schema config.Schema, section Config) (Config, error) {
	given := Config{
		BotToken: connect.Reference(s.BotToken), AppToken: connect.Reference(s.AppToken),
		SigningSecret: connect.Reference(s.SigningSecret), APIURL: s.APIURL,
	}
	for i, has := range section.keys() {
		settled := has.value != "" || has.name == "api_url" && section.BotToken != ""
		if other := given.keys()[i].value; settled && other != "" && other != has.value {
			return section, fmt.Errorf("the configuration has another %s under [slack]; change it there, and leave the flag out", has.name)
		}
	}
	section.BotToken = connect.Reference(cmp.Or(section.BotToken, given.BotToken), "SLACK_BOT_TOKEN")
	section.AppToken, section.SigningSecret = cmp.Or(section.AppToken, given.AppToken), cmp.Or(section.SigningSecret, given.SigningSecret)
	section.APIURL = cmp.Or(section.APIURL, given.APIURL)
	if section.AppToken+section.SigningSecret == "" {
		section.AppToken, section.SigningSecret = connect.Reference("", "SLACK_APP_TOKEN"), connect.Reference("", "SLACK_SIGNING_SECRET")
	}
	switch {
	case section.BotToken == "":
		return section, errors.New("there is no bot token; set SLACK_BOT_TOKEN, or name one with --bot-token, " +
			"such as vault:SLACK_BOT_TOKEN (docs/slack.md says how to make the app)")
	case section.AppToken+section.SigningSecret == "":
		return section, errors.New("there is no way to hear Slack; set SLACK_APP_TOKEN for Socket Mode or SLACK_SIGNING_SECRET " +
			"for the Events API, or name one with --app-token or --signing-secret")
	}
	text := []byte("[slack]\n")
	for _, key := range section.keys() {
		text = fmt.Appendf(text, "%s = %q\n", key.name, record.Printable(key.value))
	}
	_, err := schema.Parse("the flags", text)
	return section, err
}

var memberID = lazy.Regexp(`^[UWB][A-Z0-9]{2,20}$`)

// members leaves out whoever is deactivated, and sets aside all but the workspace's own full members.
func (c *Channel) members(ctx context.Context, b *bot) (all []connect.Candidate, err error) {
	page, seen := b.api.GetUsersPaginated(), 0
	err = c.pages(ctx, "list the members", func(string) (string, error) {
		next, err := page.Next(ctx)
		if err != nil {
			return "", err
		}
		if page, seen = next, seen+len(next.Users); seen > maxMembers {
			return "", fmt.Errorf("there are more than %d; name people as --trust NAME=MEMBER_ID", maxMembers)
		}
		for _, u := range page.Users {
			if !u.Deleted && memberID().MatchString(u.ID) {
				name := connect.Slug(u.Profile.DisplayName, u.Profile.RealName, u.RealName, u.Name, u.ID)
				all = append(all, connect.Candidate{Handle: u.ID, Name: name, About: cmp.Or(u.Profile.RealName, u.RealName), Aside: !b.isColleague(u)})
			}
		}
		return page.Cursor, nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b connect.Candidate) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

func (b *bot) isColleague(u slackapi.User) bool {
	// Slackbot is not marked as a bot.
	program := u.IsBot || u.IsAppUser || u.IsWorkflowBot || u.IsConnectorBot || u.ID == "USLACKBOT"
	// In an organisation of several workspaces, a member's home may be another of them.
	ours := u.TeamID == b.self.TeamID || b.self.EnterpriseID != "" && u.Enterprise.EnterpriseID == b.self.EnterpriseID
	return ours && !program && !u.IsRestricted && !u.IsUltraRestricted && !u.IsStranger && !u.IsInvitedUser
}

// showChannels prints sections that can be pasted into the configuration.
func (c *Channel) showChannels(ctx context.Context, d connect.Dialog, cfg *config.Config, b *bot) {
	joined, err := c.conversations(ctx, b, "public_channel", "private_channel")
	switch {
	case err != nil:
		d.Say("Could not list the app's channels: %v", err)
		return
	case len(joined) == 0:
		d.Say("The app is in no channel yet. Type /invite @%s in one.", record.Line(b.self.User, 60))
		return
	}
	d.Say("The app is in these channels. Add one to the configuration for Earshot to post there:")
	taken := slices.Concat(slices.Collect(maps.Keys(cfg.Places)), slices.Collect(maps.Keys(cfg.People)))
	for _, each := range joined[:min(len(joined), maxShown)] {
		about := "#" + record.Line(each.Name, 80)
		if each.IsPrivate {
			about += " (private)"
		}
		if name := cfg.PlaceNamed(each.ID); cfg.Places[name].Target.Name == each.ID {
			d.Say("  # %s is places.%s already", about, name)
			continue
		}
		name := connect.Unused(connect.Slug(each.Name, each.ID), func(name string) bool { return slices.Contains(taken, name) })
		taken = append(taken, name)
		d.Say("  [places.%s]  # %s\n  slack = %q", name, about, each.ID)
	}
	if more := len(joined) - maxShown; more > 0 {
		d.Say("It is in %d more. A channel's ID is at the foot of its details in Slack.", more)
	}
}
