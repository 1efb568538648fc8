package jobs

import (
	"bufio"
	"context"

	"earshot/internal/digest"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// IsShrinkable holds for a job j that has more output than a digest, which no call still waits for.
const IsShrinkable = `j.output_size > 4096 AND j.shrunk IS NULL AND NOT j.awaited`

// Shrink drops an ended job's output, and leaves its digest.
func Shrink(ctx context.Context, db *store.DB, id string) error {
	r := db.Read(ctx)
	edits, err := store.Value[int64](r, `SELECT output_edits FROM jobs WHERE id = $1`, id)
	if err != nil {
		return err
	}
	job, err := Get(r, id)
	if err != nil {
		return err
	}
	// A job that was cut short got none from its runner.
	var made digest.Digest
	if job.Excerpt == "" {
		if made, err = digest.Read(bufio.NewReaderSize(Log(r, job), pieceSize), job.Status == record.JobFailed); err != nil {
			return err
		}
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		first, err := tx.Changed(`UPDATE jobs SET shrunk = now_ms(), output_joined = TRUE,
				excerpt = CASE WHEN excerpt = '' THEN $3 ELSE excerpt END
			WHERE id = $1 AND output_edits = $2 AND ended IS NOT NULL AND shrunk IS NULL AND NOT forgotten`, id, edits, tx.Redact(made.Excerpt))
		if err != nil || !first {
			return err
		}
		if err := tx.Exec(`DELETE FROM job_output WHERE job_id = $1`, id); err != nil {
			return err
		}
		return store.Reindex(tx, id)
	})
}

// remains is what is left of a shrunk job's output.
func remains(job record.Job) string {
	return record.ShrunkNote(job.Output, *job.Shrunk) + "\n" + job.Excerpt
}
