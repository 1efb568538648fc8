package crew

// SQL on workers w and their agents a, for the queries of other packages that list them.
const (
	// Tables joins the two.
	Tables = `workers w JOIN agents a ON a.id = w.id`
	// StateColumn is a Worker's state.
	StateColumn = stateColumn
	// IsAtWork holds until a Worker reports, and IsBlocked while it waits for a person.
	IsAtWork  = isAtWork
	IsBlocked = `w.outcome = 'blocked'`
	// IsOpen holds for either, in a form that their two indexes serve.
	IsOpen = `w.id IN (SELECT id FROM workers WHERE outcome = 'blocked' UNION ALL SELECT id FROM workers WHERE outcome = '')`
	// HasEnded holds for a Worker that is done, has failed or has been stopped.
	HasEnded = isOver
)
