package workspace

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"earshot/internal/runner/git"
	"earshot/internal/secret/keyfile"
)

const maxPack = 1 << 30

// found is what scripts/collect.sh says of a clone.
type found struct {
	// head is the clone's HEAD, and tip the same with what was uncommitted on top.
	head, tip string
	// nested has the repositories whose files were taken as any others.
	nested []string
	// inner has the submodules with changes of the Worker's in them. Fetched has
	// those whose commit came from somewhere else, and so can be pointed to.
	inner, fetched []string
	ignored        []string
	// elsewhere has the branches with work that HEAD lacks. Aside says that HEAD is not on the Worker's own.
	elsewhere      []string
	aside, stashed bool
	hooks          []string
}

// collect has a job pack the clone's commits, and takes them into the side repository.
func (s *session) collect(ctx context.Context, message string) (f found, err error) {
	message, err = s.withTrailer(ctx, message)
	if err != nil {
		return f, err
	}
	given := strings.Join(git.Not(append(s.given(), s.Snapshot)...), "\n") + "\n"
	known := given + "^" + cmp.Or(s.latest().Raw, s.Start) + "\n"
	inputs := map[string]string{"message": strings.TrimSpace(message) + "\n", "given": given, "known": known, "sighted": s.notStoodOn()}
	x, err := s.script(ctx, "collect", inputs, s.branch())
	if err != nil {
		return f, err
	}
	pack, info, err := x.open("pack")
	if err != nil {
		return f, err
	}
	defer pack.Close()
	defer removeIn(s.place.Private, exchangeFolder) //nolint:errcheck // the next script clears it too
	if info.Size() > maxPack {
		return f, fmt.Errorf("the commits take over %d GiB; take build output and data out of them", maxPack>>30)
	}
	if err := s.side.Reading(io.LimitReader(pack, maxPack)).Run(ctx, "index-pack", "--stdin", "--strict"); err != nil {
		return f, fmt.Errorf("git refused the Worker's commits: %w", err)
	}
	f = found{
		head: s.side.Resolve(ctx, hashIn(x.text("head"))), tip: s.side.Resolve(ctx, hashIn(x.text("tip"))),
		nested: x.lines("nested"), inner: slices.Compact(slices.Sorted(slices.Values(x.lines("inner")))), fetched: x.lines("fetched"),
		stashed: x.text("stash") != "", aside: x.text("aside") != "", elsewhere: x.lines("elsewhere"), ignored: git.Split(x.text("ignored")),
		hooks: slices.DeleteFunc(slices.Clone(commitHooks), func(name string) bool { return !slices.Contains(x.lines("hooks"), name) }),
	}
	unmet := setOf(x.lines("unmet"))
	for i, seen := range s.Sightings {
		s.Sightings[i].Stood = seen.Stood || !unmet[seen.Tip]
	}
	if slices.Contains(f.elsewhere, s.branch()) {
		return f, fmt.Errorf("HEAD is not on %s, which has work that HEAD lacks; switch back to it, or delete it to give that work up",
			s.branch())
	}
	if f.head == "" || f.tip == "" {
		return f, cmp.Or(ctx.Err(), errors.New("git packed no commit"))
	}
	return f, nil
}

// hashIn returns a text if it is a full hash, and else a name that nothing has.
func hashIn(text string) string {
	if len(text) < 2*sha1.Size || strings.Trim(text, "0123456789abcdef") != "" {
		return "-"
	}
	return text
}

// unsaved says what a clone holds that is worth keeping it for, if anything.
func (f found) unsaved() string {
	switch {
	case f.stashed:
		return "it has stashed changes"
	case len(f.elsewhere) > 0:
		return "it has commits on another branch"
	case len(f.inner) > 0:
		return "it has changes in a submodule"
	}
	return ""
}

// tellOfLeftovers names the work that no delivery carries.
func (h *handover) tellOfLeftovers() {
	if len(h.found.nested) > 0 {
		h.notice("The files of %s came back, but not the history of the repository that was made there.", some(h.found.nested))
	}
	if len(h.found.inner) > 0 {
		h.notice("Changes inside submodules stay in the Worker's clone: %s.", some(h.found.inner))
	}
	if ignored := h.ignoredWork(); len(ignored) > 0 {
		h.notice("Ignored by git, so they stay in the Worker's clone: %s.", some(ignored))
	}
	if len(h.altered) > 0 {
		h.notice("In rebasing or amending, the Worker has changed commits that are not its own: %s.", shortly(h.altered))
	}
	if h.found.stashed {
		h.notice("A stash stays in the Worker's clone.")
	}
	if len(h.found.elsewhere) > 0 {
		h.notice("Commits on a branch that is not checked out stay in the Worker's clone: %s.", some(h.found.elsewhere))
	}
}

// byProducts are the names of what tools make by the way. Nobody misses them.
const byProducts = "node_modules .venv venv vendor target build dist out bin obj coverage htmlcov __pycache__ .gradle .next .nuxt " +
	".tox .nox .turbo .terraform .husky .DS_Store .coverage .*cache *.egg-info *.pyc *.o *.a *.so *.d *.class *.test *.tsbuildinfo"

func isByProduct(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		for pattern := range strings.FieldsSeq(byProducts) {
			if matched, _ := path.Match(pattern, part); matched {
				return !keyfile.Named(name)
			}
		}
	}
	return false
}

// ignoredWork returns the ignored paths that the file tools wrote, and then any others that are no by-product.
func (h *handover) ignoredWork() (names []string) {
	tree, err := h.place.openTree()
	if err != nil {
		return nil
	}
	defer tree.Close()
	for _, written := range h.Written {
		if _, err := tree.Lstat(written); err == nil && slices.ContainsFunc(h.found.ignored, func(entry string) bool {
			return within(path.Clean(entry), written)
		}) {
			names = append(names, written)
		}
	}
	accounted := slices.Concat(names, h.Copied)
	for _, entry := range h.found.ignored {
		name := path.Clean(entry)
		overlaps := func(other string) bool { return within(name, other) || within(other, name) }
		_, noVirtualenv := tree.Lstat(path.Join(name, "pyvenv.cfg")) // which can have any name
		if noVirtualenv != nil && !isByProduct(name) && !slices.ContainsFunc(accounted, overlaps) {
			names = append(names, entry)
		}
	}
	return names
}
