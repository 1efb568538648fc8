package crew

// Unfinished is SQL for the IDs of the Workers that are at work, or wait for a person.
const Unfinished = `(SELECT w.id FROM workers w WHERE NOT (` + isOver + `))`
