// Package live runs the built binary against a real model endpoint. It is not
// part of CI: `make test-live` runs it, and docs/development.md has the variables.
package live
