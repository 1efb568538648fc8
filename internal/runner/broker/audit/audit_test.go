package audit

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"earshot/internal/link"
)

func TestCursorSurvivesRotationRestartAndATornLine(t *testing.T) {
	dir, cursor, next := t.TempDir(), "", 0
	for round := range 20 {
		log, err := Open(dir, 400)
		if err != nil {
			t.Fatal(err)
		}
		for i := range 7 {
			if err := log.Append(link.AuditRecord{Decision: Allowed, Path: strconv.Itoa(round*7 + i)}); err != nil {
				t.Fatal(err)
			}
		}
		for more := true; more; {
			page, err := log.Read(cursor, 3)
			if err != nil {
				t.Fatal(err)
			}
			for _, r := range page.Items {
				if r.Path != strconv.Itoa(next) {
					t.Fatalf("got %+v, want record %d", r, next)
				}
				next++
			}
			cursor, more = page.NextCursor, page.HasMore
		}
		if text, _ := os.ReadFile(log.file.Name()); !strings.Contains(string(text), `{"v":1,"time":"`) {
			t.Errorf("the stored lines lack their version: %s", text)
		}
		if _, err := log.Read("nonsense", 1); err == nil {
			t.Error("a bad cursor was taken")
		}
		if _, err := log.file.WriteString(`{"v":1,"ti`); err != nil {
			t.Fatal(err)
		}
		log.Close()
	}
	if files, _ := os.ReadDir(dir); next != 140 || len(files) != keptFiles {
		t.Errorf("read %d records and kept %d files", next, len(files))
	}
}
