package githubtest

import (
	"maps"
	"net/http"
	"slices"
)

// SetCollaborator gives an account one of the roles "read", "triage", "write", "maintain" and "admin". [Owner] is an admin.
func (s *Server) SetCollaborator(login, role string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.roles == nil {
		s.roles = map[string]string{}
	}
	s.roles[login] = role
}

func (s *Server) listCollaborators(c call) (int, any) {
	roles := map[string]string{Owner: "admin"}
	maps.Copy(roles, s.roles)
	var all []object
	for _, login := range slices.Sorted(maps.Keys(roles)) {
		rank := slices.Index([]string{"read", "triage", "write", "maintain", "admin"}, roles[login])
		all = append(all, with(account(login), object{
			"role_name":   roles[login],
			"permissions": object{"pull": true, "triage": rank >= 1, "push": rank >= 2, "maintain": rank >= 3, "admin": rank >= 4},
		}))
	}
	return http.StatusOK, s.page(c, all)
}
