package broker

import (
	"encoding/json"
	"net/http"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/runner/broker/policy"
)

var errPush = &refusal{http.StatusForbidden, "no_push",
	"A job cannot push, or write branches and files through a code host's API, and no rule or approval changes that. " +
		"Commit your work; a Worker's branch goes out through the publish tool, which checks it first."}

// refMutation matches a call of one of GitHub's or GitLab's mutations that write refs.
var refMutation = lazy.Regexp(`(?s)\bmutation\b.*\b(createCommitOnBranch|(create|update|delete)Refs?|createLinkedBranch|mergeBranch|` +
	`(merge|revert|enqueue)PullRequest|updatePullRequestBranch|enablePullRequestAutoMerge|` +
	`commitCreate|createBranch|branchDelete|tag(Create|Delete)|mergeRequestAccept)[\s,\x{feff}]*[(#]`)

// refusePush keeps publish the one way to write to a repository. CodeHost says
// that the request is for a code host's API, whatever its address.
func (c *call) refusePush(codeHost bool) error {
	if policy.IsPush(c.r.Method, c.target.Path, c.target.RawQuery) {
		return errPush
	}
	if c.r.Method == http.MethodGet || c.r.Method == http.MethodHead {
		return nil
	}
	if (codeHost || c.namesCodeHostAPI()) && policy.WritesRefs(c.target.Path) {
		return errPush
	}
	if !strings.HasSuffix(strings.ToLower(strings.TrimRight(c.target.Path, "/")), "/graphql") ||
		!codeHost && !c.namesCodeHostAPI() && !strings.EqualFold(c.target.Path, "/api/graphql") {
		return nil
	}
	if c.r.Header.Get("Content-Encoding") != "" {
		return refuse(http.StatusForbidden, "bad_body", "Send GraphQL with no Content-Encoding, so that it can be checked.")
	}
	if err := c.readBody(); err != nil {
		return err
	}
	if writesRefs(c.target.RawQuery) || writesRefs(string(c.body)) {
		return errPush
	}
	return nil
}

// writesRefs reads a GraphQL request as JSON, as a form, or as the bare query.
func writesRefs(request string) bool {
	if !json.Valid([]byte(request)) {
		return refMutation().MatchString(unescaped(strings.ReplaceAll(request, "+", " ")))
	}
	for tokens := json.NewDecoder(strings.NewReader(request)); ; {
		token, err := tokens.Token()
		if err != nil {
			return false
		}
		if text, ok := token.(string); ok && refMutation().MatchString(text) {
			return true
		}
	}
}
