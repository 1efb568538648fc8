package recalltest

import (
	"cmp"
	"testing"
	"time"

	"earshot/internal/hub/store"
)

// Noise stores by bulk SQL what a busy team's code host sends, evenly over a period: CI's progress and passes, pushes and bots'
// comments, and one failure in fifty. Each twenty are the Thread of a commit on main or of a closed pull request, in acme/pay or
// acme/web. The Triggers are numbered from first, which like count is a multiple of twenty.
func Noise(tb testing.TB, db *store.DB, first, count int, since, until time.Time) {
	const numbers = `WITH RECURSIVE n (i) AS (SELECT CAST($1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < $2),
		m (i, h, at, repo, kind) AS (SELECT i, i / 20, CAST($3 AS BIGINT) + (i - CAST($4 AS BIGINT)) * CAST($5 AS BIGINT) / CAST($6 AS BIGINT),
			CASE WHEN i / 20 % 3 = 0 THEN 'acme/web' ELSE 'acme/pay' END,
			CASE WHEN i % 50 = 7 THEN 'ci_failed' WHEN i % 20 < 2 THEN 'push' WHEN i % 20 < 5 THEN 'message'
				WHEN i % 20 < 11 THEN 'ci_progress' ELSE 'ci_passed' END FROM n),
		w (i, h, at, repo, kind, words) AS (SELECT i, h, at, repo, kind, CASE kind
			WHEN 'push' THEN 'dev' || (h % 7) || ' pushed to the branch main in ' || repo || ': Tidy the retry settings of module' || (h % 97)
			WHEN 'message' THEN 'coverage[bot] commented in ' || repo || ': Coverage of the retries in module' || (h % 97) || ' is unchanged'
			ELSE 'CI ' || SUBSTR(kind, 4) || ' on main at ' || (1000000 + h) || ' in ' || repo || ' (test)' END FROM m) `
	const chunk = 50_000
	for from := first; from < first+count; from += chunk {
		args := []any{from, min(from+chunk, first+count), since.UnixMilli(), first, until.Sub(since).Milliseconds(), count}
		err := db.Write(tb.Context(), func(tx *store.Tx) error {
			return cmp.Or(tx.Exec(numbers+`INSERT INTO threads
				(id, seq, key, title, general, private_to, author, outside, repo, branch, head, ref, base, closed, last_seq, updated)
				SELECT 'thr_noise_' || h, (SELECT COALESCE(MAX(seq), 0) FROM threads) + 1 + (i - $1) / 20, 'forge:' || repo || '@' || h,
					'Change ' || h, FALSE, '', CASE WHEN h % 50 = 1 THEN 'dev' || (h % 7) ELSE '' END, FALSE, repo, 'main', '' || (1000000 + h),
					CASE WHEN h % 50 = 1 THEN 'refs/pull/' || h || '/head' ELSE 'refs/heads/main' END, '', h % 50 = 1, 20, at
				FROM w WHERE i % 20 = 19`, args...),
				tx.Exec(numbers+`INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate, gate_reason,
					reply_channel, reply_to, url, commit_sha, text_size, attached_size, summary, text)
				SELECT 'trg_' || (100000000000 + i), 'thr_noise_' || h, i % 20 + 1, kind, 'forge',
					CASE kind WHEN 'message' THEN 'coverage[bot]' ELSE 'dev' || (h % 7) END, FALSE, '', at, 'tell', '',
					'', '', '', '' || (1000000 + h), LENGTH(words), 0, words, words FROM w`, args...))
		})
		if err != nil {
			tb.Fatal(err)
		}
	}
}
