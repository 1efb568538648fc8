package console

import (
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// searchOrOpen takes an ID in the search box straight to its record.
func searchOrOpen(w http.ResponseWriter, v *visit) error {
	if id := strings.TrimSpace(v.FormValue("q")); isID(id) {
		http.Redirect(w, v.Request, "/ui/"+id, http.StatusSeeOther)
		return nil
	}
	return page(memoryPage)(w, v)
}

func memoryPage(v *visit) (_ view, err error) {
	var page struct {
		Query string
		Hits  search.Results
		// Lessons says that Notes has those.
		Lessons bool
		Notes   []record.Note
		// Older is how many Notes to skip for the next page.
		Older int64
	}
	if page.Query = strings.TrimSpace(v.FormValue("q")); page.Query != "" {
		query := url.Values{"q": {page.Query}, "cursor": {v.FormValue("cursor")}, "limit": {strconv.Itoa(listLength)}}
		page.Hits, err = get[search.Results](v, "/search?"+query.Encode())
		return view{Template: "memory", Title: page.Query, Section: "memory", Still: true, Page: page}, err
	}
	skip := min(v.number("skip", 0), math.MaxInt32)
	page.Lessons = v.FormValue("show") == "lessons"
	page.Notes, err = store.All(v.r, store.ScanNote, `SELECT `+store.NoteColumns+` FROM notes n
		WHERE n.state IN ('active', 'proposed') AND NOT n.forgotten AND n.private_to IN ('', $1) AND (n.scope <> '') = $4
		ORDER BY n.created DESC, n.id LIMIT $2 OFFSET $3`, v.viewer, listLength+1, skip, page.Lessons)
	if err != nil {
		return view{}, err
	}
	if len(page.Notes) > listLength {
		page.Notes, page.Older = page.Notes[:listLength], skip+listLength
	}
	err = store.Fill(v.r, page.Notes, store.WithCites)
	return view{Template: "memory", Title: "Memory", Section: "memory", Page: page}, err
}

func notePage(v *visit, id string) (_ view, err error) {
	var page struct {
		record.Note
		Graph graph
	}
	if page.Note, err = store.Note(v.r, id); err != nil {
		return view{}, err
	}
	page.Graph, err = graphOf(v, id)
	title := "Note"
	if page.IsLesson() {
		title = "Lesson"
	}
	return view{Template: "note", Title: title, Section: "memory", Page: page}, err
}
