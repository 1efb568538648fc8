package agents

import (
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

func TestAWorkerSearchesAndMakesAllOfItsEditsOrNone(t *testing.T) {
	t.Parallel()
	edits := func(list ...rig.Args) rig.Args { return rig.Args{"path": "a.txt", "edits": list} }
	first := rig.Args{"old_text": "one", "new_text": "1"}
	w := rig.Start(t, rig.Options{Files: map[string]string{"a.txt": "one\ntwo\nthree\n"}, Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("edit_file", rig.Args{"path": "a.txt", "old_text": "one"}),
		rig.Call("edit_file", edits(first, rig.Args{"old_text": "two"})),
		rig.Call("edit_file", edits(first, rig.Args{"path": "b.txt", "old_text": "two", "new_text": "2"})),
		rig.Call("edit_file", edits(first, rig.Args{"old_text": "three!", "new_text": "3"})),
		rig.Call("edit_file", edits(first, rig.Args{"old_text": "two\n", "new_text": ""})),
		rig.Call("grep", rig.Args{"pattern": "thr.e", "glob": "*.txt"}),
		rig.Report("Finished."),
	))})
	w.Send("chat", "edit it")
	w.AwaitWorker(0, record.WorkerDone)
	var told strings.Builder
	for _, req := range w.Model.Requests() {
		told.WriteString(req.LastText() + "\n")
	}
	for _, want := range []string{
		`edit_file needs "old_text" and "new_text"`, `edit 2 of 2 needs`, "edit 2 of 2 has another path",
		"without the numbers:\n2\ttwo\n3\tthree", "Edited a.txt at lines 1, 2.", "1\t1\na.txt:2:three",
	} {
		if !strings.Contains(told.String(), want) {
			t.Errorf("the model was not told %q:\n%s", want, &told)
		}
	}
}
