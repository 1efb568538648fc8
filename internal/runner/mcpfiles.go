package runner

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"earshot/internal/record"
	"earshot/internal/secret/keyfile"
	"earshot/internal/sniff"
)

// JobFiles implements [link.MCP].
func (r *Runner) JobFiles(_ context.Context, id string) ([]record.File, error) {
	call := r.calls.Find(id)
	if call == nil {
		return nil, fmt.Errorf("%.120q is no call of an MCP tool, or has been released", id)
	}
	files, err := call.Files()
	return files, r.refusal(err)
}

// keepResult stores the files of a result, and returns its text.
func (run *callRun) keepResult(end callEnd) string {
	text, files := end.result.Split()
	for i, file := range files {
		files[i] = run.scrubbed(file)
	}
	if len(files) > 0 {
		if err := run.call.KeepFiles(files); err != nil {
			text += "\n[its files could not be kept: " + run.workspaces.Sanitize(err.Error()) + "]"
		}
	}
	return cmp.Or(strings.TrimSpace(text), "(an empty result)")
}

// scrubbed keeps the runner's keys from the hub, which does not know them and redacts the rest.
func (run *callRun) scrubbed(file record.File) record.File {
	if file.Name = run.scrubOutput(run.call.ID, file.Name); !sniff.Binary(file.Data) {
		file.Data = []byte(run.scrubOutput(run.call.ID, string(file.Data)))
	}
	if _, found := run.options.Secrets.Scrubber().KnownOnly().String(keyfile.Decode(file.Data)); len(found) > 0 {
		file.Data, file.Problem = nil, "it holds a key, so it was not kept"
	}
	return file
}
