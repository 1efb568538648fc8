package channel

import "context"

// A Forge is a code host on which a Worker can open pull requests.
type Forge interface {
	// DefaultBranch looks up a repository's default branch.
	DefaultBranch(ctx context.Context, repo string) (string, error)
	// ExpectPush comes before every push, which would else be taken for a person's.
	ExpectPush(ctx context.Context, repo, commit string) error
	// OpenPull opens a draft, or returns the pull request that the branch has.
	OpenPull(ctx context.Context, draft Draft) (Pull, error)
	// Pull looks up a pull request.
	Pull(ctx context.Context, repo string, number int) (Pull, error)
}

// A Draft is a pull request to open, from a branch that has been pushed.
type Draft struct {
	Repo, Branch string
	// Base is the branch to merge into. Empty means the default branch.
	Base string
	// Title and Body may be a model's words. Their mentions are defused.
	Title, Body string
}

// A Pull is a pull request as its host has it now.
type Pull struct {
	Number int
	URL    string
	// Head is its newest commit, on Branch, which is to be merged into Base.
	Head, Branch, Base  string
	Fork, Draft, Closed bool
	// Thread is where its events go, and ReplyTo is the address for commenting on it.
	Thread  Thread
	ReplyTo string
}
