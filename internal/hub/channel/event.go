package channel

import "earshot/internal/record"

// An Event is something that happened on a channel, not yet stored. The channel
// says what it is and what it would deserve from a trusted sender; intake
// redacts it, decides trust and applies the gate's rules.
type Event struct {
	// Source is the channel's name, such as "github".
	Source string
	Kind   record.Kind
	// Fact is what has happened, where Kind says only that a person wrote: "issue_opened" or "pr_approved".
	Fact record.Kind
	// Key names the occurrence within Source. A second event with the same Key
	// is not stored, and gets the first one's receipt. Empty means no check.
	Key string
	// WakeKey joins events that report one fact, such as the several events of
	// one failed CI job. All are stored, and only the first can wake an agent.
	WakeKey string

	Thread Thread

	// Author is the sender's handle on this channel, as [people] lists it.
	Author string
	Trust  Trust

	// Summary is one line that a person could act on.
	Summary string
	// Text is what was said, or the digest of a log. Its start enters prompts.
	Text string
	// Body is the rest, found by recall: a payload, a log, quoted history.
	Body []byte
	// Files are its attachments. List one that could not be had too, with its Problem.
	Files []record.File
	// Uploads, in place of Files, are those that its [Downloader] has yet to fetch.
	Uploads []Upload
	// URL is where a person can see the event.
	URL string
	// Commit and Branch are what a CI result or a push is about.
	Commit, Branch string
	// Change is set for a label, an assignment or a request for a review.
	Change ItemChange

	Gate record.Gate
	// Why gives the reason for Gate: "CI failed", "our own comment".
	Why string
	// StandDown ends the work of the Thread's owner: a merge, a close or a
	// person's push.
	StandDown bool
	// MayConflict says that the repository's open pull requests may have come to
	// conflict: after a push, or a pull request's merge or edit.
	MayConflict bool
	// Echo marks our own doing, or a second report of the same thing. No rule
	// raises its Gate.
	Echo bool
	// Green says that Commit is one that Earshot pushed, and that with this
	// result all its checks have passed.
	Green bool
	// Unsettled says that other checks of Commit have failed, are under way or cannot be read.
	// It is looked up only if the hub [Hub.Awaits] a pass.
	Unsettled bool
	// Unread is set if every check of Commit that can be read has passed, and others cannot be. It is the Name of a [CheckUnread].
	Unread string

	// ReplyTo is the [record.Address.To] for an answer; empty if none can be sent.
	ReplyTo string
}

// Trust says how intake decides whether an event's sender counts.
type Trust int

const (
	// ByAuthor trusts the event if configuration lists its Author.
	ByAuthor Trust = iota
	// ByThread is for machine results, such as CI. They count as the words of
	// whoever wrote the code: the author of the Thread's pull request or, where
	// that is unknown, the event's Author.
	ByThread
	// Trusted is for a sender that the channel itself has established, such as
	// the holder of a token or CI on the repository's default branch.
	Trusted
	// Unproven is for an Author that could be forged. It never counts.
	Unproven
)

// A Thread says where an event belongs. Keys are global, so a channel starts
// them with its own name: "github:owner/repo#412".
type Thread struct {
	// Key names the Thread, which is made if it does not exist.
	Key string
	// Prefer lists keys to try before Key, such as a mail's references.
	Prefer []string
	// Claims lists further keys that lead to this Thread from now on, such as a
	// pull request's head commit. A Thread that had such a key is linked.
	Claims []string

	// ID is the wished-for ID of a new Thread, such as "thr_pr_412". It gets a
	// suffix if taken. Empty means random.
	ID string
	// Title names a new Thread. It replaces an earlier one if Author is set.
	Title string
	// Author is the handle of whoever wrote the title and the code, when the
	// event tells: a pull request's author.
	Author string

	// General marks a conversation with no single topic, such as direct messages.
	General bool
	// Private keeps the Thread to the person who sent its first event.
	Private bool
	// Room, if set, keeps the Thread to the work of one closed group, such as a
	// private channel. Like a key, it starts with the channel's name. The hub
	// refuses the event if its Thread exists and is shared: see [Hub.Seclude].
	Room string

	// Repo is "owner/name".
	Repo string
	// Head, Branch and Ref say where the Thread's code is now, and Ref is the git
	// ref to fetch. Only a new Thread takes them, unless Moved is set.
	Head, Branch, Ref string
	// Base is the branch that a pull request goes into.
	Base string
	// Moved says that this event is the authority on Head and Base.
	Moved bool
	// Closed, if set, says whether the pull request or issue is now closed.
	Closed *bool
	// Labels and Assignees are those that it has, if the event tells. They are for the gate's rules, and are not stored.
	Labels, Assignees []string
}
