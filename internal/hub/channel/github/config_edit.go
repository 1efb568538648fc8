package github

import (
	"slices"
	"strings"

	"earshot/internal/config"
)

// addToFile gives the [github] section what wanted has and it lacks, and reports whether anything changed.
func addToFile(schema config.Schema, path string, wanted Config) (changed bool, err error) {
	return schema.Edit(path, func(before *config.Config, e *config.Editor) error {
		has, table := config.SectionOf[Config](before), []string{Source}
		if !has.canPost() {
			e.Set(table, "token", wanted.Token)
		}
		if has.APIURL == "" && wanted.APIURL != "" {
			e.Set(table, "api_url", wanted.APIURL)
		}
		e.Add(table, "repos", wanted.Repos...)
		e.Add(table, "trusted", wanted.Trusted...)
		return nil
	})
}

func listed(names []string, name string) bool {
	return slices.ContainsFunc(names, func(has string) bool { return strings.EqualFold(has, name) })
}
