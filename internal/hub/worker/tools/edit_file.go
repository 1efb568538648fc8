package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
	"earshot/internal/record"
)

type editArgs struct {
	Path  string `json:"path"`
	Old   string `json:"old_text,omitempty"`
	New   string `json:"new_text,omitempty"`
	All   bool   `json:"replace_all,omitempty"`
	Edits []struct {
		Old string `json:"old_text"`
		New string `json:"new_text"`
		All bool   `json:"replace_all,omitempty"`
	} `json:"edits,omitempty"`

	// given has the same, read so that what is missing can be told from what is empty.
	given struct {
		givenEdit
		Edits []givenEdit `json:"edits"`
	}
}

type givenEdit struct {
	Path string  `json:"path"`
	Old  string  `json:"old_text"`
	New  *string `json:"new_text"`
	All  bool    `json:"replace_all"`
}

func (a *editArgs) UnmarshalJSON(data []byte) error {
	type plain editArgs
	return cmp.Or(json.Unmarshal(data, (*plain)(a)), json.Unmarshal(data, &a.given))
}

func (a *editArgs) edits() (edits []link.Edit, err error) {
	given := a.given.Edits
	if len(given) == 0 {
		given = []givenEdit{a.given.givenEdit}
	} else if a.Old != "" || a.New != "" {
		return nil, record.Invalid("nothing was changed: give old_text and new_text, or edits, but not both")
	}
	for i, edit := range given {
		which := "edit_file"
		if len(a.Edits) > 0 {
			which = fmt.Sprintf("edit %d of %d", i+1, len(given))
		}
		switch {
		case edit.Old == "" || edit.New == nil:
			return nil, record.Invalid(`nothing was changed: %s needs "old_text" and "new_text", which is "" to delete; `+
				"for a whole file, use write_file", which)
		case edit.Path != "" && path.Clean(edit.Path) != path.Clean(a.Path):
			return nil, record.Invalid("nothing was changed: %s has another path; call edit_file once for each file", which)
		}
		edits = append(edits, link.Edit{Old: edit.Old, New: *edit.New, All: edit.All || a.All})
	}
	return edits, nil
}

func (s *Set) editFile(ctx context.Context, call *agent.Call, args editArgs) (agent.Result, error) {
	edits, err := args.edits()
	if err != nil {
		return agent.Result{}, err
	}
	return s.file(ctx, call, link.FileRequest{Op: link.EditFile, Path: args.Path, Edits: edits})
}
