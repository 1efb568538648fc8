package console

import (
	"net/http"
	"strings"
	"testing"

	"earshot/internal/hub/access"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestAPictureHasAPageForThoseWhoMaySeeIt(t *testing.T) {
	db := storetest.Open(t)
	s := newSite(t, db)
	s.API.AddMemory(nil, nil)
	trigger := s.addWork("dm", "sam", "look", nil).trigger
	bundle := attach.Prepare(db.Scrubber(), []record.File{{Name: "<b>.png", Data: testenv.PNG(8)}})
	s.write(func(tx *store.Tx) error { return attach.Add(tx, trigger, bundle) })
	files, err := attach.Of(db.Read(t.Context()), trigger)
	if err != nil {
		t.Fatal(err)
	}
	id, sam, owner := files[0].ID, s.signIn(s.token("sam", access.Read)), s.signIn(s.owner)
	if page := sam.page(id, http.StatusOK); !strings.Contains(page, `<img src="/ui/raw/`+id) || strings.Contains(page, "<b>.png") {
		t.Errorf("the page is:\n%s", page)
	}
	if !strings.Contains(sam.page(trigger, http.StatusOK), "/ui/"+id) || sam.page("raw/"+id, http.StatusOK) != string(testenv.PNG(8)) {
		t.Error("its Trigger does not lead to it, or its bytes differ")
	}
	owner.page(id, http.StatusNotFound)
	owner.page("raw/"+id, http.StatusNotFound)
}
