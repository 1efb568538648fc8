package runner

import (
	"context"
	"slices"
	"sync"

	"earshot/internal/link"
	"earshot/internal/redact"
)

const maxLeaks = 200

// leaks has the latest keys that were scrubbed, each once.
type leaks struct {
	mu   sync.Mutex
	list []link.Leak
}

func (r *Runner) noteLeaks(where string, findings []redact.Finding) {
	r.leaks.mu.Lock()
	defer r.leaks.mu.Unlock()
	for _, found := range findings {
		if found.Certain && !slices.ContainsFunc(r.leaks.list, func(l link.Leak) bool { return l.Fingerprint == found.Fingerprint }) {
			r.leaks.list = append(r.leaks.list, link.Leak{Name: found.Name, Fingerprint: found.Fingerprint, Where: where})
			r.leaks.list = r.leaks.list[max(0, len(r.leaks.list)-maxLeaks):]
			r.jobs.Touch()
		}
	}
}

// scrubOutput hides the secrets in what an MCP server says for a job.
func (r *Runner) scrubOutput(job, text string) string {
	text, findings := r.options.Secrets.Scrubber().String(text)
	r.noteLeaks("the output of "+job, findings)
	return text
}

func (r *Runner) noteLeaksOf(job string) { r.noteLeaks("the output of "+job, r.jobs.Findings(job)) }

// Leaks implements [link.Approvals].
func (r *Runner) Leaks(context.Context) ([]link.Leak, error) {
	state, _, err := r.jobs.State()
	for _, job := range state.Jobs {
		if job.Status.Ended() {
			r.noteLeaksOf(job.ID)
		}
	}
	r.leaks.mu.Lock()
	defer r.leaks.mu.Unlock()
	return slices.Clone(r.leaks.list), err
}
