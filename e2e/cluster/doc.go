// Package cluster tests hubs and runners as separate processes.
package cluster
