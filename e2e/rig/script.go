package rig

import (
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	"earshot/internal/hub/model/modeltest"
)

// Args is the arguments of a tool call, or one decision of route.
type Args = map[string]any

// Call is an answer with one tool call.
func Call(tool string, args Args) modeltest.Reply { return modeltest.Calls(modeltest.Call(tool, args)) }

// Report is an answer that reports done.
func Report(text string, cites ...string) modeltest.Reply {
	return Call("report", Args{"status": "done", "text": text, "cites": cites})
}

// Wait is a Worker's answer while its jobs run.
var Wait = modeltest.Reply{Text: "Waiting."}

// Roles makes one script of the Router's and the Workers'.
func Roles(router, worker modeltest.Script) modeltest.Script {
	return func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if req.HasTool("route") {
			return router(ctx, req)
		}
		return worker(ctx, req)
	}
}

// News is a waking Trigger as the model was shown it.
type News struct{ ID, Kind, Text string }

var newsHeading = regexp.MustCompile(`(?m)^(trg_\w+) (\w+)`)

// NewsIn returns the waking Triggers of a request's latest turn.
func NewsIn(req modeltest.Request) (news []News) {
	text := req.Last().Text
	start := strings.LastIndex(text, "# New\n")
	if start < 0 {
		return nil
	}
	for part := range strings.SplitSeq(text[start:], "\n\n") {
		if heading := newsHeading.FindStringSubmatch(part); heading != nil {
			own, _, _ := strings.Cut(part, "\n  before it: ")
			news = append(news, News{heading[1], heading[2], own})
		}
	}
	return news
}

// Router makes a Router's script from a rule for one Trigger. The decision's
// "trigger" is filled in.
func Router(decide func(req modeltest.Request, news News) Args) modeltest.Script {
	return func(_ context.Context, req modeltest.Request) modeltest.Reply {
		decisions := []Args{}
		for _, news := range NewsIn(req) {
			decision := decide(req, news)
			decision["trigger"] = news.ID
			decisions = append(decisions, decision)
		}
		return Call("route", Args{"decisions": decisions})
	}
}

// StartAll is a Router that starts a Worker for every Trigger.
var StartAll = Router(func(modeltest.Request, News) Args { return Args{"action": "start", "task": "Do as asked."} })

// Steps makes a script of one answer after another. Past the last, it waits.
func Steps(replies ...modeltest.Reply) modeltest.Script {
	var next atomic.Int32
	return func(context.Context, modeltest.Request) modeltest.Reply {
		if i := int(next.Add(1)) - 1; i < len(replies) {
			return replies[i]
		}
		return Wait
	}
}

// LastID returns the last ID with a prefix, such as "job_", in a text.
func LastID(text, prefix string) string {
	all := regexp.MustCompile(`\b`+prefix+`[a-z2-7]{12}\b`).FindAllString(text, -1)
	if len(all) == 0 {
		return ""
	}
	return all[len(all)-1]
}
