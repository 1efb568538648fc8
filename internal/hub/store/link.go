package store

// A Relation says how one record leads to another.
type Relation string

// The relations that are stored. Those that a record's own columns give, such
// as a Trigger's Thread, are not.
const (
	Answers    Relation = "answers"     // a reply or notice, and its Trigger
	Cites      Relation = "cites"       // a report, and what it rests on
	Continues  Relation = "continues"   // a pull request's Thread, and its commit's
	DependsOn  Relation = "depends_on"  // a job, and one that must succeed first
	Ends       Relation = "ends"        // a job's last Trigger, and the job
	FiredFor   Relation = "fired_for"   // a watch, and an event that it acted on
	Given      Relation = "given"       // a Worker, and a Trigger that woke it
	HandedBack Relation = "handed_back" // a Worker, and a Trigger that it declined
	Mentions   Relation = "mentions"    // a text, and a record that it names
	OnCommit   Relation = "on_commit"   // a Trigger about a commit, and the Worker that made it
	Repeats    Relation = "repeats"     // a post in a place, and the report or notice that it carries there
	Replaces   Relation = "replaces"    // a Note, and the one before it
	Reported   Relation = "reported"    // a Worker, and its report
	Shows      Relation = "shows"       // a call, and a picture in its result
	ToldOf     Relation = "told_of"     // a watch, and a stranger's event that it only told of
)

// AddLinks records that from leads to each of the others that is not empty.
func AddLinks(tx *Tx, from string, relation Relation, to ...string) error {
	for _, id := range to {
		if id == "" {
			continue
		}
		err := tx.Exec(`INSERT INTO links (from_id, relation, to_id, seq)
			VALUES ($1, $2, $3, (SELECT COUNT(*) FROM links WHERE from_id = $1 AND relation = $2))
			ON CONFLICT DO NOTHING`, from, relation, id)
		if err != nil {
			return err
		}
	}
	return nil
}

// Linked returns what from leads to, in the order of linking.
func Linked(r Reader, from string, relation Relation) ([]string, error) {
	return Column[string](r, `SELECT to_id FROM links WHERE from_id = $1 AND relation = $2 ORDER BY seq`, from, relation)
}

// LinkedTo returns what leads to a record.
func LinkedTo(r Reader, to string, relation Relation) ([]string, error) {
	return Column[string](r, `SELECT from_id FROM links WHERE to_id = $1 AND relation = $2`, to, relation)
}

// HasLink reports whether from leads to another record.
func HasLink(r Reader, from string, relation Relation, to string) (bool, error) {
	return Exists(r, `SELECT 1 FROM links WHERE from_id = $1 AND relation = $2 AND to_id = $3`, from, relation, to)
}
