package codehost

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

type reviewArgs struct {
	Text     string   `json:"text" doc:"Markdown: your verdict, and whatever is not about particular lines."`
	Comments []remark `json:"comments,omitempty"`
	itemArg
	Commit string `json:"commit,omitempty" doc:"The head that you reviewed, if it may have moved since."`
}

func (a *asker) review(ctx context.Context, args reviewArgs) (agent.Result, error) {
	if err := args.check(); err != nil {
		return agent.Result{}, err
	}
	t, err := a.find(ctx, args.Item, true)
	if err != nil {
		return agent.Result{}, err
	}
	r := a.DB.Read(ctx)
	threadID, err := store.FindThread(r, t.Thread.Key)
	if err != nil {
		return agent.Result{}, err
	}
	review := channel.Review{Pull: t.Item}
	if review.Commit, err = a.reviewed(r, t, threadID, args.Commit); err != nil {
		return agent.Result{}, err
	}
	if review.ID, err = a.reviewID(r, t, threadID, args); err != nil {
		return agent.Result{}, err
	}
	var files []channel.FileDiff
	if len(args.Comments) > 0 {
		if files, _, err = a.diffAt(ctx, t, review.Commit); err != nil {
			return agent.Result{}, err
		}
	}
	moved, err := compose(&review, args, files, func(text string) string { return redact(t.host, text) })
	if err != nil {
		return agent.Result{}, err
	}
	own, err := a.isOwn(r, t)
	if err != nil {
		return agent.Result{}, err
	}
	place, whole := places.OfItem(t.String(), record.Address{Channel: t.host.Source, To: t.ReplyTo}), transcript(t, review)
	if err := a.permitWords(ctx, place, threadID, "Post this: "+whole, own); err != nil {
		return agent.Result{}, err
	}
	where, err := ask(ctx, a, func(ctx context.Context) (channel.PostedReview, error) { return api(t.host).Review(ctx, review) })
	if err != nil {
		return agent.Result{}, err
	}
	return a.call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		kept, err := a.keep(tx, t, place.To, whole)
		return agent.Result{Text: posted(t, review, kept.ID, where, moved)}, err
	})
}

func posted(t target, review channel.Review, id string, where channel.PostedReview, moved []string) string {
	form := fmt.Sprintf("comments on lines: %d", len(review.Comments))
	if where.AsComment {
		form = "all in a plain comment, none on lines, as the token's owner has a pending review there; do not post it again"
	}
	text := fmt.Sprintf("Posted the review of %s at %.7s as %s (%s): %s\n", t, review.Commit, id, form, where.URL)
	if len(moved) > 0 && !where.AsComment {
		text += "These are in its text instead, so do not post them again:\n" + strings.Join(moved, "\n") + "\n"
	}
	if review.Commit != t.Head {
		text += fmt.Sprintf("Its head has since moved to %.7s; say so.\n", t.Head)
	}
	return text + "Report the verdict in a sentence or two, with this link."
}

// reviewID goes by the words and not the call, so that a model which tries again after a
// time-out posts no second review. Once it has been told of one, the same words make a new one.
func (a *asker) reviewID(r store.Reader, t target, threadID string, args reviewArgs) (string, error) {
	// Its reports there have an address, and its reviews have none.
	earlier, err := store.Value[int](r, `SELECT COUNT(*) FROM triggers WHERE thread_id = $1 AND author = $2 AND reply_channel = ''`,
		threadID, a.ID)
	comments, _ := json.Marshal(args.Comments) // They were JSON.
	return store.Fingerprint("review", a.ID, t.Thread.Key, fmt.Sprint(earlier), args.Text, string(comments)), err
}

var aCommit = lazy.Regexp(`^[0-9a-f]{7,64}$`)

// reviewed returns the head whose lines a review means. Where it has moved under a Worker, only the Worker knows.
func (a *asker) reviewed(r store.Reader, t target, threadID, named string) (string, error) {
	clone, err := crew.CloneOf(r, a.ID)
	if err != nil {
		return "", err
	}
	if named = strings.ToLower(strings.TrimSpace(named)); named == "" || named == "head" {
		if threadID == "" || threadID != a.cloned || clone.Commit == "" || clone.Commit == t.Head {
			return t.Head, nil
		}
		return "", record.Conflict(`not posted: %s has moved from %.7s, where your clone began, to %.7s. `+
			`Call again with the one that you reviewed as "commit"`, t, clone.Commit, t.Head)
	}
	if !aCommit().MatchString(named) {
		return "", record.Invalid(`"commit" takes 7 or more digits of a commit's hash; the head is %s`, t.Head)
	}
	past, err := store.Column[string](r, `SELECT commit_sha FROM past_heads WHERE thread_id = $1`, threadID)
	for _, commit := range append([]string{t.Head, clone.Commit}, past...) {
		if strings.HasPrefix(commit, named) {
			return commit, err
		}
	}
	if err == nil && len(named) < len(t.Head) {
		err = record.Invalid("%s is not known as a head of %s; give its whole hash, or review the head, %s", named, t, t.Head)
	}
	return named, err
}

// transcript is a review as one text, to store and to show an approver.
func transcript(t target, review channel.Review) string {
	return fmt.Sprintf("Review of %s at %.7s: %s", t, review.Commit, review.InText())
}
