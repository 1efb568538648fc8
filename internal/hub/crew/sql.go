package crew

// SQL on workers w and their agents a, for the queries of other packages that list them.
const (
	// Tables joins the two.
	Tables = `workers w JOIN agents a ON a.id = w.id`
	// IsOpen holds for a Worker that is at work or waits for a person, in a form that their two indexes serve.
	IsOpen = `w.id IN (SELECT id FROM workers WHERE outcome = 'blocked' UNION ALL SELECT id FROM workers WHERE outcome = '')`
	// Unfinished is the IDs of the Workers that have not ended.
	Unfinished = `(SELECT w.id FROM workers w WHERE NOT (` + HasEnded + `))`
)
