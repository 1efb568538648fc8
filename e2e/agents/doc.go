// Package agents tests the Router and Workers through the built binary.
package agents
