package notes

import (
	"cmp"
	"errors"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Scope is the workspace that a lesson is about. Names tell nothing: two runners
// may each have an "app", and one repository may go by two.
type Scope struct {
	name string
	// code is the same for all copies of a repository, and empty with no remote. folder is one copy.
	code, folder string
}

// key is what a lesson is stored with.
func (s Scope) key() string { return cmp.Or(s.code, s.folder) }

// holds reports whether a key is that of this workspace, which may have got its remote since.
func (s Scope) holds(key string) bool { return key != "" && (key == s.code || key == s.folder) }

// ScopeNamed returns that of the workspace with a name or, with none, of the default one.
func ScopeNamed(r store.Reader, workspace string) (Scope, error) {
	place, err := runners.Pick(r, workspace, "")
	if errors.Is(err, link.ErrAway) {
		return Scope{}, record.Conflict("there is no workspace yet; start a runner first")
	} else if err != nil {
		return Scope{}, err
	}
	return scopeAt(r, place)
}

func newScope(place runners.Place, id link.Identity) Scope {
	return Scope{place.Workspace, id.Code, place.Runner + ":" + id.Folder}
}

// scopeAt returns that of the folder which has a name now.
func scopeAt(r store.Reader, place runners.Place) (Scope, error) {
	runner, err := runners.Named(r, place.Runner)
	for _, w := range runner.Workspaces {
		if w.Name == place.Workspace && w.Identity.Folder != "" {
			return newScope(place, w.Identity), nil
		}
	}
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return Scope{}, err
	}
	return Scope{}, record.Conflict("it is not known which folder %s is; lessons need its runner to connect and have it", place)
}

// scopeOf goes by a Worker's clone, as its workspace's name may have passed to another folder since.
func scopeOf(r store.Reader, w record.Worker) (Scope, error) {
	clone, err := crew.CloneOf(r, w.ID)
	if err != nil || clone.Identity.Folder != "" {
		return newScope(runners.PlaceOf(w), clone.Identity), err
	}
	return scopeAt(r, runners.PlaceOf(w))
}

// maxLessons bounds those of one workspace that are compared or chosen from. Search finds older ones.
const maxLessons = 500

// lessons returns those in one state, the latest first.
func (s Scope) lessons(r store.Reader, viewer store.Viewer, state record.NoteState) ([]record.Note, error) {
	return store.All(r, store.ScanNote, `SELECT `+store.NoteColumns+` FROM notes n
		WHERE n.scope IN ($1, $2) AND n.state = $3 AND n.ends = '' AND n.private_to IN ('', $4) ORDER BY n.updated DESC, n.seq DESC LIMIT $5`,
		s.key(), s.folder, state, viewer, maxLessons)
}
