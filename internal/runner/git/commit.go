package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// An Identity is who makes a commit.
type Identity struct {
	Name  string `json:"name"`
	Email string `json:"email"`
}

// Earshot is the identity of commits that are no person's.
var Earshot = Identity{"Earshot", "earshot@localhost"}

// Env has git make its commits under the identity.
func (i Identity) Env() []string {
	return []string{
		"GIT_AUTHOR_NAME=" + i.Name, "GIT_AUTHOR_EMAIL=" + i.Email,
		"GIT_COMMITTER_NAME=" + i.Name, "GIT_COMMITTER_EMAIL=" + i.Email,
	}
}

// At returns the form that a commit's header has, for a time in seconds.
func (i Identity) At(seconds int64) string {
	return fmt.Sprintf("%s <%s> %d +0000", i.Name, i.Email, seconds)
}

// A Commit is one as git stores it, without any signature.
type Commit struct {
	Hash, Tree string
	Parents    []string
	// Author and Committer each have a name, an address and a time.
	Author, Committer string
	Message           string
}

// Subject is the first line of the message.
func (c Commit) Subject() string {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return subject
}

// Lineage is the same for a commit and the copies that a rebase or a cherry-pick makes of it.
func (c Commit) Lineage() string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.Author+"\n"+c.Subject())))
}

// SameChange reports whether two commits add and remove the same lines, wherever in their files.
func (r Repo) SameChange(ctx context.Context, one, other Commit) bool {
	var changes [2]string
	for i, c := range []Commit{one, other} {
		patch, err := r.Text(ctx, "diff-tree", "--no-commit-id", "--root", "--patch", "--unified=0", "--text", c.Hash)
		if err != nil {
			return false
		}
		lines := slices.DeleteFunc(strings.Split(patch, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "index ")
		})
		changes[i] = strings.Join(lines, "\n")
	}
	return changes[0] == changes[1]
}

// Not turns commits into revisions that leave their history out. It passes over empty ones.
func Not(commits ...string) (revisions []string) {
	for _, commit := range commits {
		if commit != "" {
			revisions = append(revisions, "^"+commit)
		}
	}
	return revisions
}

// Log returns the commits in tip's history but not in that of any known one, parents first.
func (r Repo) Log(ctx context.Context, tip string, known ...string) ([]Commit, error) {
	return r.Select(ctx, append(Not(known...), tip), "--topo-order", "--reverse")
}

// Select returns the commits that some revisions and options of git log lead to.
func (r Repo) Select(ctx context.Context, revisions []string, options ...string) (commits []Commit, err error) {
	if !slices.ContainsFunc(revisions, func(revision string) bool { return !strings.HasPrefix(revision, "^") }) {
		return nil, nil // git would take HEAD
	}
	args := []string{"log", "-z", "--no-show-signature", "--encoding=UTF-8", "--date=raw",
		"--format=%H%x00%T%x00%P%x00%an <%ae> %ad%x00%cn <%ce> %cd%x00%B"}
	out, err := r.Lines(revisions).Text(ctx, slices.Concat(args, options, []string{"--stdin"})...)
	for f := range slices.Chunk(strings.Split(out, "\x00"), 6) {
		if len(f) == 6 {
			commits = append(commits, Commit{f[0], f[1], strings.Fields(f[2]), f[3], f[4], f[5]})
		}
	}
	return commits, err
}

// Read returns one commit.
func (r Repo) Read(ctx context.Context, hash string) (Commit, error) {
	commits, err := r.Select(ctx, []string{hash}, "-1")
	if len(commits) == 0 {
		return Commit{}, cmp.Or(err, fmt.Errorf("%.12s is no commit", hash))
	}
	return commits[0], err
}

// Write stores a commit and returns its hash, which depends on nothing else.
func (r Repo) Write(ctx context.Context, c Commit) (string, error) {
	text := "tree " + c.Tree + "\n"
	for _, parent := range c.Parents {
		text += "parent " + parent + "\n"
	}
	text += "author " + c.Author + "\ncommitter " + c.Committer + "\n\n" + strings.TrimRight(c.Message, "\n") + "\n"
	return r.Given(text).Text(ctx, "hash-object", "-t", "commit", "-w", "--stdin")
}

// Wrap stores a tree, or that of a commit, as a commit that is nobody's, and the same every time.
func (r Repo) Wrap(ctx context.Context, tree, message string, parents ...string) (string, error) {
	trees, err := r.Trees(ctx, tree)
	if err != nil {
		return "", err
	}
	return r.wrap(ctx, trees[0], message, parents...)
}

func (r Repo) wrap(ctx context.Context, tree, message string, parents ...string) (string, error) {
	return r.Write(ctx, Commit{Tree: tree, Parents: parents, Author: Earshot.At(1), Committer: Earshot.At(1), Message: message})
}

// Rewrite copies commits, which come parents first, and returns the last one's copy.
// Change gets each with the copies of its parents. It may alter the commit, or drop
// one that has a single parent. What stays the same keeps its hash.
func (r Repo) Rewrite(ctx context.Context, commits []Commit, change func(c *Commit) (keep bool, err error)) (last string, err error) {
	copies := map[string]string{}
	for _, original := range commits {
		c := original
		c.Parents = nil
		for _, parent := range original.Parents {
			if copied, ok := copies[parent]; ok {
				parent = copied
			}
			if !slices.Contains(c.Parents, parent) {
				c.Parents = append(c.Parents, parent)
			}
		}
		keep, err := change(&c)
		switch last = c.Hash; {
		case err != nil:
		case !keep:
			last = c.Parents[0]
		case c.Tree != original.Tree || c.Message != original.Message || !slices.Equal(c.Parents, original.Parents):
			last, err = r.Write(ctx, c)
		}
		if err != nil {
			return "", err
		}
		copies[original.Hash] = last
	}
	return last, nil
}

// Replay makes the change of each commit, from its first parent, on top of onto. One
// that changes nothing there is left out. It stops at a conflict, and names its files.
func (r Repo) Replay(ctx context.Context, commits []Commit, onto string) (tip string, conflicts []string, err error) {
	for _, c := range commits {
		if len(c.Parents) == 0 {
			return "", nil, fmt.Errorf("%.12s begins a history of its own, so it cannot be moved", c.Hash)
		}
		if c.Tree, conflicts, err = r.Merge(ctx, c.Parents[0], onto, c.Tree); err != nil || len(conflicts) > 0 {
			return "", conflicts, err
		}
		if c.Parents = []string{onto}; r.SameTree(ctx, c.Tree, onto) {
			continue
		}
		if onto, err = r.Write(ctx, c); err != nil {
			return "", nil, err
		}
	}
	return onto, nil, nil
}
