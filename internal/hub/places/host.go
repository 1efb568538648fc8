package places

import (
	"strings"

	"earshot/internal/config"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// These places are for [Place.Allow] alone. The code host's tools do their own posting.

// OfItem returns the issue or the pull request at an address such as "acme/app#12".
func OfItem(name string, to record.Address) Place {
	return Place{Name: name, Target: config.Target{To: to, Name: to.To, Public: true}}
}

// OfTracker returns where a repository's new issues go.
func OfTracker(source, repo string) Place {
	to := record.Address{Channel: source, To: strings.ToLower(repo)}
	return Place{Name: "a new issue in " + repo, Target: config.Target{To: to, Public: true}, tracker: true}
}

// filing tells "open an issue" from "we have an issue" and "the open issues".
var filing = lazy.Regexp(`(?i)\b(?:(?:(?:file|create|raise|log|submit|make|write|add|as|erstelle?|crea|cr[ée]er?|abre|ouvre)` +
	filler + `*|open` + filler + `+)\s+(?:issue|ticket|bug)s?|a new (?:issue|ticket))\b`)

const filler = `(?:\s+(?:an?|one|another|two|three|\d+|new|separate|follow-up|github|gitlab|up|me|us|ein|un[ae]?|uma?))`
