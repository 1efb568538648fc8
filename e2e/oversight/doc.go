// Package oversight tests, through the built binary, what makes Earshot safe to
// leave alone: caps, pauses, the watchdog and fall-back models.
package oversight
