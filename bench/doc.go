// Package bench measures the built binary: cost, speed and size. Every figure
// is a ratio or a count from one run. `make bench` runs it, and
// docs/performance.md has the results and the method.
//
// The model is simulated, so this measures the runtime and not a model's
// judgement.
package bench
