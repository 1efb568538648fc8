package api

import "context"

// Reloaded says what a reload did. Each list of sections has names such as "gate" and "people.sam".
type Reloaded struct {
	File      string   `json:"file" doc:"The configuration that was read."`
	Applied   []string `json:"applied" doc:"The sections that changed, and are now in force."`
	Restart   []string `json:"needs_restart" doc:"The sections that differ from those in force, and stay so until a restart."`
	Elsewhere []string `json:"elsewhere" doc:"The sections that changed, and that only another part of Earshot reads."`
	Notes     []string `json:"notes" doc:"What else to know, such as why a channel is closed."`
}

// AddReload adds the route that has the hub read its configuration again.
func (s *Server) AddReload(reload func(ctx context.Context, onlyFile string) (Reloaded, error)) {
	handle(s, op{route: "POST /reload", summary: "Apply this hub's configuration file, or keep the old one if it is bad", scopes: ownerOnly},
		func(ctx context.Context, in *struct {
			File string `query:"file" doc:"If this is not the file that the hub reads, nothing is done, and the answer is 409."`
		}) (Reloaded, error) {
			return reload(ctx, in.File)
		})
}
