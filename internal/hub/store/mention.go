package store

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"earshot/internal/record"
)

const (
	// maxMentions bounds the words of one text that are looked up.
	maxMentions = 20
	// maxMention is the most bytes in a word that can name a record.
	maxMention = 300
	shortHash  = 7
)

// numbered matches #412, !412, owner/repo#412, and the URL of a pull request,
// merge request or issue.
var numbered = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:https?://[^/]+/([\w./-]+?)(?:/-)?/(pull|issues|merge_requests)/` +
		`|(?:([\w.-]+(?:/[\w.-]+)+)|(?i:pr|mr))?([#!]))(\d{1,9})\b`)
})

// linkTrigger links a new Trigger to what it names. A text that names nothing
// costs no query.
func linkTrigger(tx *Tx, t record.Trigger) error {
	if t.Commit != "" {
		makers, err := commitMakers(tx, t.Commit)
		if err != nil {
			return err
		}
		if err := AddLinks(tx, t.ID, OnCommit, makers...); err != nil {
			return err
		}
	}
	if t.Kind.FromJob() {
		return nil
	}
	return LinkMentions(tx, Viewer(t.PrivateTo), t.ID, t.ThreadID, t.Text)
}

// LinkMentions links a record to those that its text names: by ID, by a pull
// request's number or URL, or by the hash of a Worker's commit. A bare number
// belongs to the repository of the Thread, which may be empty.
func LinkMentions(tx *Tx, viewer Viewer, from, threadID, text string) error {
	for _, word := range namingWords(text) {
		ids, err := named(tx, threadID, word)
		if err != nil {
			return err
		}
		for _, id := range ids {
			if id == from || id == threadID {
				continue
			}
			if err := Check(tx, viewer, id); record.Refused(err) {
				continue
			} else if err != nil {
				return err
			}
			if err := AddLinks(tx, from, Mentions, id); err != nil {
				return err
			}
		}
	}
	return nil
}

// namingWords runs inside intake's write, so it tries a pattern only on the few
// words that could match.
func namingWords(text string) (words []string) {
	for word := range strings.FieldsFuncSeq(text, endsWord) {
		if len(word) < shortHash && !strings.ContainsFunc(word, isMark) {
			continue
		}
		if word = strings.TrimRight(word, ".:?!"); len(word) > maxMention || slices.Contains(words, word) {
			continue
		}
		if isHash(word) || len(idsInWord(word)) > 0 || strings.ContainsAny(word, "#!:") && numbered().MatchString(word) {
			if words = append(words, word); len(words) == maxMentions {
				break
			}
		}
	}
	return words
}

func endsWord(r rune) bool {
	switch r {
	case '"', '\'', '`', '(', ')', '<', '>', '[', ']', '{', '}', '|', ',', ';', '*':
		return true
	}
	return r <= ' ' || r > '~'
}

// isMark reports whether r is what makes a short word an ID or a number.
func isMark(r rune) bool { return r == '_' || r == '#' || r == '!' }

func idsInWord(word string) []string {
	if strings.Contains(word, "_") {
		for prefix := range tables {
			if strings.Contains(word, string(prefix)) {
				return record.IDsIn(word)
			}
		}
	}
	return nil
}

func isHash(word string) bool {
	return shortHash <= len(word) && len(word) <= 64 && strings.Trim(word, "0123456789abcdef") == ""
}

func named(tx *Tx, threadID, word string) ([]string, error) {
	if isHash(word) {
		return commitMakers(tx, word)
	}
	match := numbered().FindStringSubmatch(word)
	if match == nil {
		return idsInWord(word), nil
	}
	repo, number, sign := cmp.Or(match[1], match[3]), match[5], cmp.Or(match[4], "#")
	if match[2] == "merge_requests" {
		sign = "!"
	}
	if repo == "" {
		var err error
		if repo, err = Optional[string](tx, `SELECT repo FROM threads WHERE id = $1`, threadID); err != nil {
			return nil, err
		}
	}
	if repo != "" {
		return numberedThreads(tx, strings.ToLower(repo)+sign+number)
	}
	if sign == "!" {
		return onlyThread(tx, "thr_mr_"+number, "thr_mr_"+number)
	}
	return onlyThread(tx, "thr_pr_"+number, "thr_issue_"+number)
}

func numberedThreads(tx *Tx, name string) (ids []string, err error) {
	for _, host := range tx.db.CodeHosts {
		found, err := Column[string](tx, `SELECT thread_id FROM thread_keys WHERE key = $1`, host+":"+name)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return ids, nil
}

// onlyThread returns the one Thread that has either ID. Where several
// repositories have the number it returns none, as a link is never a guess.
func onlyThread(r Reader, one, other string) ([]string, error) {
	ids, err := Column[string](r, `SELECT id FROM threads WHERE id IN ($1, $2, $3, $4)`, one, other, one+"_2", other+"_2")
	if len(ids) > 1 {
		return nil, err
	}
	return ids, err
}

// AddCommits records the commits that a Worker made, oldest first.
func AddCommits(tx *Tx, workerID string, hashes []string) error {
	for _, hash := range hashes {
		if !isHash(hash) {
			continue
		}
		err := tx.Exec(`INSERT INTO worker_commits (worker_id, commit_sha, short, seq)
			VALUES ($1, $2, $3, (SELECT COUNT(*) FROM worker_commits WHERE worker_id = $1)) ON CONFLICT DO NOTHING`,
			workerID, hash, hash[:shortHash])
		if err != nil {
			return err
		}
	}
	return nil
}

func commitMakers(r Reader, hash string) ([]string, error) {
	if !isHash(hash) {
		return nil, nil
	}
	return Column[string](r, `SELECT worker_id FROM worker_commits WHERE short = $1 AND commit_sha LIKE $2`, hash[:shortHash], hash+"%")
}
