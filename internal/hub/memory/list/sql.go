package list

import (
	"slices"
	"strconv"
	"strings"

	"earshot/internal/hub/store"
)

// A clause is SQL with a ? for each argument. A list of strings is as many arguments.
//
// Neither database can be relied on to know which filter is the narrowest, so a query says which index it is to use:
// what is [checked], and a column to which it adds zero or an empty string, is served by none.
type clause struct {
	text string
	args []any
}

func sql(text string, args ...any) clause {
	return clause{}.then(text, args...)
}

// then appends SQL. An argument that is a clause is put in whole.
func (c clause) then(text string, args ...any) clause {
	c.args = slices.Clone(c.args)
	for _, arg := range args {
		before, after, _ := strings.Cut(text, "?")
		c.text, text = c.text+before, after
		switch arg := arg.(type) {
		case clause:
			c.text, c.args = c.text+arg.text, append(c.args, arg.args...)
		case []string:
			c.text += strings.TrimSuffix(strings.Repeat("?, ", len(arg)), ", ")
			for _, value := range arg {
				c.args = append(c.args, value)
			}
		default:
			c.text, c.args = c.text+"?", append(c.args, arg)
		}
	}
	c.text += text
	return c
}

func (c clause) and(text string, args ...any) clause { return c.then(" AND "+text, args...) }

// checked hides a condition from the planner. PostgreSQL would take each part of it to leave one row in 200, expect next to
// none, and sort a whole table in place of reading the first rows of an index.
func checked(c clause) clause { return sql(`CASE WHEN ? THEN TRUE ELSE FALSE END`, c) }

func (c clause) numbered() string {
	var out strings.Builder
	for i, part := range strings.Split(c.text, "?") {
		if i > 0 {
			out.WriteString("$" + strconv.Itoa(i))
		}
		out.WriteString(part)
	}
	return out.String()
}

func all[T any](r store.Reader, scan func(store.Row) (T, error), c clause) ([]T, error) {
	return store.All(r, scan, c.numbered(), c.args...)
}

func exists(r store.Reader, c clause) (bool, error) { return store.Exists(r, c.numbered(), c.args...) }

// maxCounted is where counting stops if the database keeps no count for a filter. It holds a list's cost steady as the store grows.
const maxCounted = 1000

// count adds the rows of "FROM … WHERE …" to a tally, by the value of a column, unless there are more than a bound.
func (t *Tally) count(r store.Reader, by string, rows clause, bound int) error {
	c := sql(`SELECT COUNT(*) FROM (SELECT 1 ? LIMIT ?) x`, rows, bound+1)
	n, err := store.Value[int](r, c.numbered(), c.args...)
	if err != nil || n == 0 {
		return err
	}
	if n > bound {
		t.Total, t.Over, t.Counts = t.Total+bound, true, nil
		return nil
	}
	return t.add(r, sql(`SELECT name, COUNT(*) FROM (SELECT `+by+` AS name ? LIMIT ?) x GROUP BY 1`, rows, bound))
}

// add takes in the names and numbers that a query selects.
func (t *Tally) add(r store.Reader, c clause) error {
	return store.Each(r, func(row store.Row) error {
		var name string
		var n int
		err := row.Scan(&name, &n)
		if t.Total += n; t.Over || name == "" {
			return err
		}
		if t.Counts == nil {
			t.Counts = map[string]int{}
		}
		if t.Counts[name] += n; t.Counts[name] == 0 {
			delete(t.Counts, name)
		}
		return err
	}, c.numbered(), c.args...)
}
