// Package via tests a hub whose model key stays on a runner, as real processes.
package via
