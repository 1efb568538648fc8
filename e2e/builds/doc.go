// Package builds checks that projects build in a Worker's jobs with no configuration.
// The trials with real registries are not part of CI: `make test-builds` runs them.
package builds
