// Package git kills the built binary while it works on a repository, and measures what a clone costs.
package git
