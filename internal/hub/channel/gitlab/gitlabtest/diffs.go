package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A File is the change to one file.
type File struct {
	// OldPath is set for a file that was renamed.
	Path, OldPath string
	// Diff is the hunks, from the first "@@".
	Diff string
}

// A version is a merge request's diff at one of its heads.
type version struct {
	id    int64
	head  string
	files []File
}

// The commit where a branch left its base, and the base's own head.
var baseSHA, startSHA = strings.Repeat("e", 40), strings.Repeat("f", 40)

func (v version) object() object {
	return object{"id": v.id, "head_commit_sha": v.head, "base_commit_sha": baseSHA, "start_commit_sha": startSHA, "state": "collected"}
}

func (s *Server) listVersions(c call) (int, any) {
	all := each(c.topic.versions, version.object)
	slices.Reverse(all)
	return s.page(c, all)
}

func (s *Server) getVersion(c call) (int, any) {
	i := slices.IndexFunc(c.topic.versions, func(v version) bool { return v.id == c.id("version") })
	if i < 0 {
		return notFound("Version")
	}
	v := c.topic.versions[i]
	return http.StatusOK, with(v.object(), object{"real_size": fmt.Sprint(len(v.files)), "diffs": each(v.files, func(f File) object {
		return object{
			"new_path": f.Path, "old_path": cmp.Or(f.OldPath, f.Path), "diff": f.Diff, "renamed_file": f.OldPath != "",
			"new_file": strings.HasPrefix(f.Diff, "@@ -0,0 "), "deleted_file": strings.Contains(f.Diff, " +0,0 @@"),
		}
	})})
}

type position struct {
	Type    string `json:"position_type"`
	Base    string `json:"base_sha"`
	Start   string `json:"start_sha"`
	Head    string `json:"head_sha"`
	OldPath string `json:"old_path"`
	NewPath string `json:"new_path"`
	OldLine int    `json:"old_line"`
	NewLine int    `json:"new_line"`
}

// has reports whether a position is a line of one of the diffs. A line that has not changed takes both of its numbers.
func (t *Topic) has(at position) bool {
	for _, v := range t.versions {
		for _, f := range v.files {
			if at == (position{"text", baseSHA, startSHA, v.head, cmp.Or(f.OldPath, f.Path), f.Path, at.OldLine, at.NewLine}) &&
				slices.Contains(f.lines(), [2]int{at.OldLine, at.NewLine}) {
				return true
			}
		}
	}
	return false
}

// lines returns the old and the new number of each line, with 0 for a side that lacks it.
func (f File) lines() (lines [][2]int) {
	var before, after int
	for line := range strings.Lines(f.Diff) {
		switch line[0] {
		case '@':
			_, _ = fmt.Sscanf(line, "@@ -%d", &before)
			_, _ = fmt.Sscanf(line[strings.Index(line, "+"):], "+%d", &after)
		case '+':
			lines, after = append(lines, [2]int{0, after}), after+1
		case '-':
			lines, before = append(lines, [2]int{before, 0}), before+1
		case ' ':
			lines, before, after = append(lines, [2]int{before, after}), before+1, after+1
		}
	}
	return lines
}
