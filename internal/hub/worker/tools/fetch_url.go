package tools

import (
	"context"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
	"earshot/internal/record"
)

type fetchArgs struct {
	URL string `json:"url"`
}

func (s *Set) fetchURL(ctx context.Context, call *agent.Call, args fetchArgs) (agent.Result, error) {
	address := strings.TrimSpace(args.URL)
	if _, err := link.ParsePage(address); err != nil {
		return agent.Result{}, record.Invalid("%v", err)
	}
	return s.quick(ctx, call, link.JobSpec{Page: address})
}
