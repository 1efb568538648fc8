// Package team makes a team's everyday requests of the built binary, on the stand-ins of its channels.
package team
