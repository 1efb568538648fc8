package githubtest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxBody = 65536

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern, permission string, handle func(call) (int, any)) {
		mux.Handle(strings.Replace(pattern, "~", "/repos/"+Repo, 1), s.serve(permission, handle))
	}
	fixed := func(answer object) func(call) (int, any) {
		return func(call) (int, any) { return http.StatusOK, answer }
	}
	route("/", "", notFound)
	route("GET /app", "app", fixed(object{"id": AppID, "slug": strings.TrimSuffix(Bot, "[bot]")}))
	route("GET ~/installation", "app", fixed(object{"id": 77}))
	route("POST /app/installations/77/access_tokens", "app", s.grantToken)
	route("GET /user", "", whoAmI)
	route("GET ~", "", fixed(repository("")))
	route("GET /repos/{owner}/widgets/activity", "", s.activity)
	route("GET ~/compare/{range...}", "", s.compare)
	route("GET ~/collaborators", "collaborators", s.listCollaborators)
	route("POST ~/git/refs", "contents", invalid)
	route("GET ~/releases", "contents", s.listReleases)

	route("GET ~/actions/runs", "actions", s.listRuns)
	route("GET ~/actions/runs/{id}", "actions", s.withRun(func(_ call, r *Run) any { return r.object() }))
	route("GET ~/actions/runs/{id}/attempts/{attempt}/jobs", "actions", s.withRun(s.listJobs))
	route("GET ~/actions/jobs/{id}/logs", "actions", s.redirectToLog)

	route("GET ~/pulls", "pull_requests", s.listPulls)
	route("POST ~/pulls", "pull_requests", s.createPull)
	route("GET ~/pulls/{number}", "pull_requests", s.withTopic(getPull))
	route("GET ~/pulls/{number}/reviews", "pull_requests", s.withTopic(s.listReviews))
	route("GET ~/pulls/{number}/reviews/{id}", "pull_requests", s.getReview)
	route("GET ~/pulls/{comments}/{id}", "pull_requests", s.getComment(true))
	route("GET ~/pulls/comments", "pull_requests", s.listComments(true))
	route("GET ~/pulls/{number}/comments", "pull_requests", s.listComments(true))
	route("POST ~/pulls/{number}/comments/{id}/replies", "pull_requests", s.reply)
	route("POST ~/pulls/comments/{id}/reactions", "pull_requests", s.react(true))

	route("GET ~/issues", "issues", s.listIssues)
	route("GET ~/issues/{number}", "issues", s.withTopic(func(_ call, t *Topic) (int, any) { return http.StatusOK, t.issue() }))
	route("GET ~/issues/{number}/events", "issues",
		s.withTopic(func(c call, t *Topic) (int, any) { return http.StatusOK, s.page(c, slices.Clone(t.events)) }))
	route("GET ~/issues/{comments}/{id}", "issues", s.getComment(false))
	route("GET ~/issues/comments", "issues", s.listComments(false))
	route("GET ~/issues/{number}/comments", "issues", s.listComments(false))
	route("POST ~/issues/{number}/comments", "issues",
		s.withTopic(func(c call, t *Topic) (int, any) { return s.write(c, Comment{Number: t.Number}) }))
	route("POST ~/issues/{number}/reactions", "issues", s.withTopic(reactToTopic))
	route("POST ~/issues/comments/{id}/reactions", "issues", s.react(false))

	route("GET ~/commits/{commit}/comments", "", s.listComments(false))
	route("POST ~/commits/{commit}/comments", "", func(c call) (int, any) { return s.write(c, Comment{Commit: c.PathValue("commit")}) })

	s.reviewRoutes(route)
	s.triageRoutes(route)
	s.checkRoutes(route)
	return mux
}

func notFound(call) (int, any) { return refuse(http.StatusNotFound, "Not Found") }
func invalid(call) (int, any)  { return refuse(http.StatusUnprocessableEntity, "Invalid request") }

func failValidation(reason string) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"message": reason}}}
}

func whoAmI(c call) (int, any) {
	if c.login == Bot {
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	}
	return http.StatusOK, account(c.login)
}

func (s *Server) activity(c call) (int, any) {
	var all []object
	for _, p := range slices.Backward(s.pushes) {
		if cmp.Or(p.fork, Owner) == c.PathValue("owner") && "refs/heads/"+p.branch == c.URL.Query().Get("ref") {
			all = append(all, object{"after": p.commit, "actor": account(p.by), "timestamp": p.at})
		}
	}
	return http.StatusOK, s.page(c, all)
}

func (s *Server) compare(c call) (int, any) {
	base, commit, _ := strings.Cut(strings.TrimPrefix(c.PathValue("range"), "refs/heads/"), "...")
	switch {
	case s.head("", base) == commit:
		return http.StatusOK, object{"status": "identical"}
	case slices.ContainsFunc(s.pushes, func(p push) bool { return p.fork == "" && p.branch == base && p.commit == commit }):
		return http.StatusOK, object{"status": "behind"}
	}
	return http.StatusOK, object{"status": "diverged", "files": s.files(commit)}
}

func (s *Server) withTopic(route func(call, *Topic) (int, any)) func(call) (int, any) {
	return func(c call) (int, any) {
		if n := int(c.number("number")); n >= 1 && n <= len(s.topics) {
			return route(c, s.topics[n-1])
		}
		return notFound(c)
	}
}

func (t *Topic) listed(c call) bool {
	state := cmp.Or(c.URL.Query().Get("state"), "open")
	return state == "all" || state == t.state()
}

func (s *Server) listIssues(c call) (int, any) {
	var all []object
	for _, t := range s.topics {
		if t.listed(c) {
			all = append(all, t.issue())
		}
	}
	return http.StatusOK, s.page(c, all)
}

func (s *Server) listPulls(c call) (int, any) {
	var all []object
	head := c.URL.Query().Get("head")
	for _, t := range s.topics {
		if t.Branch != "" && t.listed(c) && (!strings.Contains(head, ":") || head == cmp.Or(t.Fork, Owner)+":"+t.Branch) {
			all = append(all, t.pull())
		}
	}
	return http.StatusOK, s.page(c, all)
}

func getPull(c call, t *Topic) (int, any) {
	if t.Branch == "" {
		return notFound(c)
	}
	return http.StatusOK, t.pull()
}

func (s *Server) createPull(c call) (int, any) {
	in := c.input
	head := s.head("", in.Head)
	if s.Heads != nil && in.Head != "" {
		head = s.Heads(in.Head)
	}
	switch {
	case in.Title == "" || in.Base == "" || head == "":
		return failValidation("title, base or head is missing or invalid")
	case utf8.RuneCountInString(in.Title) > 256 || utf8.RuneCountInString(in.Body) > maxBody:
		return failValidation("title or body is too long")
	case in.Draft && s.NoDrafts:
		return failValidation("Draft pull requests are not supported in this repository.")
	case slices.ContainsFunc(s.topics, func(t *Topic) bool { return t.Fork == "" && t.Branch == in.Head && !t.Closed }):
		return failValidation("A pull request already exists for " + Owner + ":" + in.Head + ".")
	}
	wanted := Topic{Author: c.login, Title: in.Title, Body: in.Body, Branch: in.Head, Head: head, Base: in.Base, Draft: in.Draft}
	return http.StatusCreated, s.open(wanted).pull()
}

func (s *Server) listReviews(c call, t *Topic) (int, any) {
	return http.StatusOK, s.page(c, slices.DeleteFunc(slices.Clone(s.reviews), func(o object) bool {
		return o["number"] != t.Number || o["state"] == "PENDING" && o["user"].(object)["login"] != c.login
	}))
}

func (s *Server) listComments(onCode bool) func(call) (int, any) {
	return func(c call) (int, any) {
		var all []object
		number := int(c.number("number"))
		for _, comment := range s.comments {
			if onCode == (comment.Path != "") && comment.Commit == c.PathValue("commit") && (number == 0 || number == comment.Number) {
				all = append(all, comment.object())
			}
		}
		return http.StatusOK, s.page(c, all)
	}
}

func (s *Server) write(c call, comment Comment) (int, any) {
	if size := utf8.RuneCountInString(c.input.Body); size == 0 || size > maxBody {
		return failValidation("body is empty or too long (maximum is 65536 characters)")
	}
	comment.Author, comment.Body = c.login, c.input.Body
	return http.StatusCreated, s.comment(comment).object()
}

func (s *Server) findComment(c call, onCode bool) *Comment {
	for _, comment := range s.comments {
		if comment.ID == c.number("id") && onCode == (comment.Path != "") {
			return comment
		}
	}
	return nil
}

func (s *Server) reply(c call) (int, any) {
	parent := s.findComment(c, true)
	if parent == nil || int64(parent.Number) != c.number("number") {
		return notFound(c)
	}
	if s.hasPending(c.login, parent.Number) {
		return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{
			"resource": "PullRequestReview", "code": "custom", "field": "user_id",
			"message": "user_id can only have one pending review per pull request",
		}}}
	}
	if parent.InReplyTo != 0 {
		return failValidation("replies to replies are not supported")
	}
	return s.write(c, Comment{Number: parent.Number, Path: parent.Path, InReplyTo: parent.ID})
}

func (s *Server) react(onCode bool) func(call) (int, any) {
	return func(c call) (int, any) {
		comment := s.findComment(c, onCode)
		if comment == nil {
			return notFound(c)
		}
		if !slices.Contains(strings.Fields("+1 -1 laugh confused heart hooray rocket eyes"), c.input.Content) {
			return invalid(c)
		}
		comment.Reactions = append(comment.Reactions, c.input.Content)
		return http.StatusCreated, object{"content": c.input.Content}
	}
}
