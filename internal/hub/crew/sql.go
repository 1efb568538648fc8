package crew

// SQL on workers w and their agents a, for the queries of other packages that list them.
const (
	// Tables joins the two.
	Tables = `workers w JOIN agents a ON a.id = w.id`
	// StateColumn is a Worker's state.
	StateColumn = stateColumn
	// IsOpen holds for a Worker that is at work or waits for a person, in a form that their two indexes serve.
	IsOpen = `w.id IN (SELECT id FROM workers WHERE outcome = 'blocked' UNION ALL SELECT id FROM workers WHERE outcome = '')`
	// HasEnded holds for a Worker that is done, has failed or has been stopped.
	HasEnded = isOver
	// Unfinished is the IDs of all the others.
	Unfinished = `(SELECT w.id FROM workers w WHERE NOT (` + isOver + `))`
)
