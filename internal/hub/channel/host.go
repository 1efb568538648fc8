package channel

import (
	"context"
	"errors"
	"slices"
	"time"

	"earshot/internal/record"
)

// A Host is a code host that agents can read and act on. Its texts come as they
// are: the caller redacts them and decides whose may be shown. Its writes are
// safe to repeat, and what they cause comes back as an [Event.Echo].
type Host interface {
	Reader
	Reviewer
	Triager
	Rerunner
}

// A Reader looks up pull requests and issues.
type Reader interface {
	// Item looks one up. Where both sorts share their numbers, the Sort is not
	// heeded. Elsewhere, a number with no Sort is refused if it names two.
	Item(ctx context.Context, ref Ref) (Item, error)
	// Comments returns an item's comments and reviews, oldest first.
	Comments(ctx context.Context, item Item) ([]Comment, error)
	// Diff returns what a pull request changed when commit was its head, or some of that and [ErrPartial].
	Diff(ctx context.Context, pull Item, commit string) ([]FileDiff, error)
	// Checks returns the latest result of each check of a pull request's head. An Item with no Number stands for that commit alone.
	// If only some can be read, a [CheckUnread] stands for the rest.
	Checks(ctx context.Context, pull Item) ([]Check, error)
	// ListOpen returns what is open of one Sort, newest first, and may stop at [MaxListed].
	// Only the names, the Title, who wrote it, its Labels, Assignees and Branch, and Draft are needed.
	ListOpen(ctx context.Context, repo string, sort Sort) ([]Item, error)
	// Labels returns the labels that a repository's items can have.
	Labels(ctx context.Context, repo string) ([]Label, error)
}

// ErrPartial comes with the start of a list that is too long to be read whole.
var ErrPartial error = Permanent{Err: errors.New("the list is too long to be read whole")}

// ErrDenied matches a host's refusal of the token, which says nothing of whether the thing exists.
var ErrDenied = errors.New("the token was refused")

// MaxListed is how many open items of one Sort are worth asking a host for.
const MaxListed = 300

// A Reviewer comments on a pull request's lines. It never approves, blocks or merges.
type Reviewer interface {
	// Review posts whatever of the review an earlier try has not.
	Review(ctx context.Context, review Review) (PostedReview, error)
}

// A PostedReview says where a review went.
type PostedReview struct {
	URL string
	// AsComment says that the host took no review, so all of it is in a plain comment.
	AsComment bool
}

// A Triager opens issues, and changes issues and pull requests.
type Triager interface {
	// OpenIssue opens an issue, or returns the one that an earlier try opened.
	OpenIssue(ctx context.Context, issue NewIssue) (Item, error)
	// Change makes a change, and returns the item as it then is. Hosts pass over
	// some of what they cannot do, such as assigning an outsider.
	Change(ctx context.Context, item Item, change Change) (Item, error)
}

// A Rerunner runs failed checks again.
type Rerunner interface {
	// Rerun starts again what failed in a [Check.Run]. It approves nothing. Unlike
	// the other writes it is not safe to repeat: see [Check.Attempt].
	Rerun(ctx context.Context, repo, run string) error
}

// A Sort tells pull requests from issues.
type Sort string

// The sorts. A merge request is a pull request.
const (
	SortPull  Sort = "pull request"
	SortIssue Sort = "issue"
)

// A Ref names a pull request or an issue. Its Sort is empty if that is not known.
type Ref struct {
	Repo   string
	Number int
	Sort   Sort
}

// An Item is a pull request or an issue as its host has it now.
type Item struct {
	Ref
	// Name is what people call it there: "PR #12", "issue #7", "MR !12".
	Name, URL   string
	Title, Body string
	// Author opened it. Writer is whose trust its words and its code get: a stranger
	// if one had a hand in it, and empty if it is all Earshot's own.
	Author, Writer    string
	Labels, Assignees []string
	Closed            bool
	// Thread is where its events go, and ReplyTo is the address for commenting on it.
	Thread  Thread
	ReplyTo string

	// The rest is a pull request's. Head is its newest commit, on Branch, which is to be merged into Base.
	Head, Branch, Base  string
	Fork, Draft, Merged bool
}

// Pull returns what a [Forge] tells of a pull request.
func (i Item) Pull() Pull {
	return Pull{
		Number: i.Number, URL: i.URL, Head: i.Head, Branch: i.Branch, Base: i.Base,
		Fork: i.Fork, Draft: i.Draft, Closed: i.Closed, Thread: i.Thread, ReplyTo: i.ReplyTo,
	}
}

// A Comment is something that was said on an item.
type Comment struct {
	Author, Body string
	Time         time.Time
	// Ours says that Earshot wrote it, which takes its login as well as its marker.
	Ours bool
	// Verdict is a review's: "approved", "asked for changes" or "reviewed".
	Verdict string
	// Thread is the same for a comment and its replies, and empty if it can have none.
	Thread string
	// Path and Line say which code it is about. Line is 0 once that has changed.
	Path     string
	Line     int
	Resolved bool
}

// A FileDiff is the change to one file.
type FileDiff struct {
	// OldPath is the same as Path unless the file was renamed.
	Path, OldPath string
	// Status is "added", "removed", "renamed" or "modified".
	Status string
	// Patch is the hunks, from the first "@@". It is empty for a file that is binary or too large.
	Patch string
}

// A Label is one of a repository's.
type Label struct{ Name, Description string }

// A Review is a text on a pull request, with comments on lines of its diff.
type Review struct {
	// ID is the same on every try, so a host can be searched for it.
	ID   string
	Pull Item
	// Commit is the head that was reviewed.
	Commit string
	// Text is Markdown that a model wrote, as is each comment's. Mentions in it must notify nobody.
	Text     string
	Comments []LineComment
}

// A LineComment is about lines that are known to be in one hunk of the diff.
type LineComment struct {
	Path, OldPath string
	// First and Last are the same for a single line.
	First, Last DiffLine
	Text        string
	// Suggestion, if set, is the code to put in the lines' place. Empty code deletes them.
	Suggestion *string
}

// A DiffLine is a line of a diff, with its numbers before and after the change. One that
// was added has no Old, and one that was removed has no New.
type DiffLine struct {
	Old, New int
}

// A NewIssue is an issue to open.
type NewIssue struct {
	// ID is the same on every try, and Asked is a time before the first.
	ID    string
	Asked time.Time
	Repo  string
	// Title and Body may be a model's words. Their mentions must notify nobody.
	Title, Body       string
	Labels, Assignees []string
}

// A Change is what to alter on an item. Labels are ones that exist, and people are logins.
type Change struct {
	AddLabels, RemoveLabels []string
	Assign, Unassign        []string
	// Closed, if set, closes or reopens an issue. NotPlanned says that it is closed without being done.
	Closed     *bool
	NotPlanned bool
}

// Still returns the part of a change that an item does not have yet.
func (c Change) Still(item Item) Change {
	keep := func(names, has []string, present bool) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return record.HasName(has, name) != present
		})
	}
	c.AddLabels, c.RemoveLabels = keep(c.AddLabels, item.Labels, false), keep(c.RemoveLabels, item.Labels, true)
	c.Assign, c.Unassign = keep(c.Assign, item.Assignees, false), keep(c.Unassign, item.Assignees, true)
	if c.Closed != nil && *c.Closed == item.Closed {
		c.Closed = nil
	}
	return c
}

// IsEmpty reports whether a change asks for nothing.
func (c Change) IsEmpty() bool {
	return len(c.AddLabels)+len(c.RemoveLabels)+len(c.Assign)+len(c.Unassign) == 0 && c.Closed == nil
}
