package api

import (
	"context"

	"earshot/internal/hub/intake"
	"earshot/internal/link"
	"earshot/internal/record"
)

func (s *Server) addCommands() {
	route := op{route: "GET /commands", summary: "List what a message can begin with as /name, all on one page", scopes: canRead}
	handle(s, route, func(ctx context.Context, in *struct {
		Thread    string `query:"thread" default:"chat" doc:"Where the message would be sent."`
		Workspace string `query:"workspace"`
	}) (record.Page[link.Command], error) {
		commands, err := s.Intake.Commands(ctx, intake.Message{From: viewer(ctx), Thread: in.Thread, Workspace: in.Workspace})
		return record.Page[link.Command]{Items: append([]link.Command{}, commands...), NextCursor: "0"}, err
	})
}
