package gitlabtest

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// routes takes a project's path as one segment, so one that is not URL-encoded is not found.
// There is no route that approves or merges.
func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, role int, serve func(call) (int, any)) {
		mux.HandleFunc(strings.NewReplacer(" ~", " /api/v4/projects/{project}", " /", " /api/v4/").Replace(pattern), s.serve(role, serve))
	}
	// forSorts adds a route for issues, merge requests or both, which stand in place of the star.
	forSorts := func(pattern string, role int, serve func(call) (int, any), sorts ...string) {
		for _, sort := range sorts {
			handle := s.serve(role, serve)
			path := strings.NewReplacer("~", "/api/v4/projects/{project}", "*", sort).Replace(pattern)
			mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
				r.SetPathValue("sort", sort)
				handle(w, r)
			})
		}
	}
	const issues, requests = "issues", "merge_requests"
	route("GET /user", 0, func(call) (int, any) { return http.StatusOK, with(account(s.Login), object{"bot": s.Login == Bot}) })
	route("GET /users", 0, s.findUsers)
	route("GET /personal_access_tokens/self", 0, func(call) (int, any) {
		return http.StatusOK, object{"scopes": s.Scopes, "expires_at": orNull(s.Expires), "active": true, "revoked": false}
	})
	route("GET /projects", 0, s.listProjects)
	route("GET /projects/{any}", Guest, s.getProject)
	route("GET ~/labels", Guest, func(c call) (int, any) {
		return s.page(c, each(s.Labels, func(name string) object { return object{"name": name, "description": nil} }))
	})
	route("GET ~/uploads/{secret}/{name}", Guest, func(c call) (int, any) {
		return http.StatusOK, text("the bytes of " + c.PathValue("name"))
	})

	forSorts("GET ~/*", Guest, s.listTopics, issues, requests)
	forSorts("GET ~/*/{iid}", Guest, s.getTopic, issues, requests)
	forSorts("PUT ~/*/{iid}", Reporter, s.putTopic, issues)
	forSorts("PUT ~/*/{iid}", Developer, s.putTopic, requests)
	route("POST ~/issues", Guest, s.postIssue)
	route("POST ~/merge_requests", Developer, s.postRequest)
	forSorts("GET ~/*/{iid}/versions", Reporter, s.listVersions, requests)
	forSorts("GET ~/*/{iid}/versions/{version}", Reporter, s.getVersion, requests)

	forSorts("GET ~/*/{iid}/discussions", Guest, s.listDiscussions, issues, requests)
	route("GET ~/repository/commits/{sha}/discussions", Reporter, s.listDiscussions)
	for _, path := range []string{"/discussions", "/discussions/{discussion}/notes"} {
		forSorts("POST ~/*/{iid}"+path, Guest, s.postNote, issues, requests)
		route("POST ~/repository/commits/{sha}"+path, Reporter, s.postNote)
	}
	forSorts("POST ~/*/{iid}/notes", Guest, s.postNote, issues, requests)
	forSorts("POST ~/*/{iid}/award_emoji", Guest, s.award, issues, requests)
	forSorts("POST ~/*/{iid}/notes/{note}/award_emoji", Guest, s.award, issues, requests)

	route("GET ~/repository/commits/{sha}", Reporter, s.getCommit)
	route("GET ~/pipelines", Reporter, s.listPipelines)
	route("GET ~/pipelines/{id}", Reporter, s.onPipeline(func(_ call, p *Pipeline) (int, any) {
		return http.StatusOK, s.pipelineObject(p)
	}))
	route("GET ~/pipelines/{id}/jobs", Reporter, s.onPipeline(s.listJobs(false)))
	route("GET ~/pipelines/{id}/bridges", Reporter, s.onPipeline(s.listJobs(true)))
	route("POST ~/jobs/{id}/retry", Developer, s.onJob(s.retry))
	route("GET ~/jobs/{id}/trace", Reporter, s.onJob(func(j *Job) (int, any) { return http.StatusOK, text(j.Log) }))
	route("GET /", 0, func(call) (int, any) { return http.StatusNotFound, object{"error": "404 Not Found"} })
	return mux
}

func orNull[T comparable](value T) any {
	var zero T
	if value == zero {
		return nil
	}
	return value
}

func userID(name string) int64 { return int64(crc32.ChecksumIEEE([]byte(strings.ToLower(name)))) }

func account(name string) object {
	return object{"id": userID(name), "username": name, "name": "Person " + name}
}

// projectID is that of the project, or of someone's fork of it.
func projectID(fork string) int64 { return 7 + userID(fork) }

func (s *Server) project(fork string) object {
	path := s.Project
	if fork != "" {
		path = fork + "/app"
	}
	return object{"id": projectID(fork), "path_with_namespace": path, "default_branch": DefaultBranch, "web_url": s.URL + "/" + path}
}

func (s *Server) listProjects(c call) (int, any) {
	if least, _ := strconv.Atoi(c.URL.Query().Get("min_access_level")); s.Role < least {
		return s.page(c, nil)
	}
	return s.page(c, []object{s.project("")})
}

func (s *Server) getProject(c call) (int, any) {
	name := c.PathValue("any")
	if strings.EqualFold(name, s.Project) || name == fmt.Sprint(projectID("")) {
		access := object{"project_access": object{"access_level": s.Role}, "group_access": nil}
		return http.StatusOK, with(s.project(""), object{"archived": s.Archived, "permissions": access})
	}
	if i := slices.IndexFunc(s.topics, func(t *Topic) bool { return name == fmt.Sprint(projectID(t.Fork)) }); i >= 0 {
		return http.StatusOK, s.project(s.topics[i].Fork)
	}
	return notFound("Project")
}

// findUsers knows every name but "nobody".
func (s *Server) findUsers(c call) (int, any) {
	if name := c.URL.Query().Get("username"); name != "" && name != "nobody" {
		return s.page(c, []object{account(name)})
	}
	return s.page(c, nil)
}
