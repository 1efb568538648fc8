package worker

import (
	"cmp"
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/link"
	"earshot/internal/record"
)

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" doc:"The first line to show, from 1."`
	Limit  int    `json:"limit,omitempty" doc:"How many lines."`
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type editArgs struct {
	Path string `json:"path"`
	Old  string `json:"old_text" doc:"Exactly as in the file, without line numbers."`
	New  string `json:"new_text"`
	All  bool   `json:"replace_all,omitempty"`
}

// bytesPerToken is low for code, so that a page of a file is seldom cut again.
const bytesPerToken = 2

func (d *desk) fileTools() []agent.Tool {
	return []agent.Tool{
		agent.NewTool("read_file", "Read a text file with line numbers, or list a folder.",
			func(ctx context.Context, call *agent.Call, args readArgs) (agent.Result, error) {
				return d.file(ctx, call, link.FileRequest{
					Op: link.ReadFile, Path: args.Path, Offset: args.Offset, Lines: args.Limit, MaxBytes: call.Room * bytesPerToken,
				})
			}),
		agent.NewTool("write_file", "Create a file, or replace all of one. Use edit_file to change a part.",
			func(ctx context.Context, call *agent.Call, args writeArgs) (agent.Result, error) {
				return d.file(ctx, call, link.FileRequest{Op: link.WriteFile, Path: args.Path, Content: args.Content})
			}),
		agent.NewTool("edit_file", "Replace old_text, which must occur exactly once unless replace_all is set, with new_text.",
			func(ctx context.Context, call *agent.Call, args editArgs) (agent.Result, error) {
				return d.file(ctx, call, link.FileRequest{Op: link.EditFile, Path: args.Path, Old: args.Old, New: args.New, All: args.All})
			}),
	}
}

func (d *desk) file(ctx context.Context, call *agent.Call, req link.FileRequest) (agent.Result, error) {
	req.Fence = call.Fence()
	live, err := jobs.LiveOf(d.DB.Read(ctx), d.worker.ID)
	if err == nil && len(live) > 0 && req.Op != link.ReadFile {
		err = d.warnRunner(ctx)
	}
	if err != nil {
		return agent.Result{}, err
	}
	result, err := onRunner(ctx, d, func(runner link.Runner) (link.FileResult, error) { return runner.File(ctx, req) })
	// A refusal can quote the file too.
	if len(live) > 0 && !d.worker.Outside && req.Op != link.WriteFile && (err == nil || record.Refused(err)) {
		err = cmp.Or(d.hearRunner(ctx, call, live), err)
	}
	return agent.Result{Text: result.Text}, err
}
