package app

import "earshot/internal/config"

// CodeServer returns the server that a bare OWNER/REPO means: that of the first code host with a token.
func CodeServer(cfg *config.Config) string {
	for _, each := range channels {
		if each.Publishes == nil {
			continue
		}
		if site, can := each.Publishes(cfg); can {
			return site.Server
		}
	}
	return "github.com"
}
