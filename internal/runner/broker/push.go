package broker

import "net/http"

var errPush = &refusal{http.StatusForbidden, "no_push",
	"A job cannot push, and no rule or approval changes that. Commit your work; a Worker's branch goes out through the publish tool, which checks it first."}
