package chat

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/link"
	"earshot/internal/record"
)

var errNoCommand = errors.New("that is not a command; /help lists them, and a space in front sends a line as a message")

func isBuiltIn(word string) bool { return word == "/exit" || slices.Contains(commandNames, word) }

// readCustom returns the workspace's own commands and skills as they are now, and keeps their names for completion.
func (c *Chat) readCustom(ctx context.Context) ([]link.Command, error) {
	page, err := client.Get[record.Page[link.Command]](ctx, c.Hub, "/commands?thread="+url.QueryEscape(c.Thread))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, command := range page.Items {
		names = append(names, "/"+command.Name)
	}
	c.customNames.Store(&names)
	return page.Items, nil
}

func (c *Chat) knownCustom() []string {
	if names := c.customNames.Load(); names != nil {
		return *names
	}
	return nil
}

// checked is [Chat.compose] for a line that can be sent, and else says why it cannot.
func (c *Chat) checked(ctx context.Context, line string) (api.NewMessage, bool) {
	if err := c.checkCommand(ctx, line); err != nil {
		c.showError(fmt.Errorf("%s: %w", record.Line(strings.Fields(line)[0], 80), err))
		return api.NewMessage{}, false
	}
	return c.compose(line)
}

// checkCommand refuses a line that looks like a command and is none. The hub carries out those that are.
func (c *Chat) checkCommand(ctx context.Context, line string) error {
	words := strings.Fields(line)
	if !looksLikeCommand(line) || isBuiltIn(words[0]) {
		return nil
	}
	if _, err := os.Stat(words[0]); err == nil && len(words[0]) > 1 {
		return nil // such as "/tmp is full"
	}
	commands, err := c.readCustom(ctx)
	if err != nil || slices.ContainsFunc(commands, func(command link.Command) bool { return command.Answers(words[0][1:]) }) {
		return err
	}
	return errNoCommand
}

// help lists the built-in commands, and then the workspace's.
func (c *Chat) help(ctx context.Context) error {
	c.answer(help)
	commands, err := c.readCustom(ctx)
	var rows []string
	for _, command := range commands {
		if !isBuiltIn("/" + command.Name) {
			usage := record.Line("/"+command.Name+" "+command.Hint, 200)
			rows = append(rows, fmt.Sprintf("%-16s %s", usage, record.Line(command.Description, 100)))
		}
	}
	if len(rows) > 0 {
		c.answer("\nThis workspace's commands and skills, which a Worker carries out:\n\n" + strings.Join(rows, "\n"))
	}
	return err
}
