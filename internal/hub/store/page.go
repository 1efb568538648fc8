package store

import (
	"strconv"

	"earshot/internal/record"
)

// Bounds on the length of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 500
)

// A Span asks for one page of a list.
type Span struct {
	// Cursor is an earlier page's NextCursor; empty means the start.
	Cursor string
	Limit  int
}

// ParseCursor reads the position in a cursor.
func ParseCursor(cursor string) (int64, error) {
	if cursor == "" {
		return 0, nil
	}
	position, err := strconv.ParseInt(cursor, 10, 64)
	if err != nil || position < 0 {
		return 0, record.Invalid("%q is not a cursor; pass a next_cursor as it was given, or none to begin", record.Line(cursor, 40))
	}
	return position, nil
}

// Paged returns one page of a query that selects a sequence number and then
// what scan reads. The query takes the number to go on after as $1 and the
// count as $2, before args.
func Paged[T any](r Reader, span Span, scan func(Row) (T, error), query string, args ...any) (record.Page[T], error) {
	page := record.Page[T]{Items: []T{}}
	after, err := ParseCursor(span.Cursor)
	if err != nil {
		return page, err
	}
	limit := min(span.Limit, MaxLimit)
	if limit <= 0 {
		limit = DefaultLimit
	}
	err = Each(r, func(row Row) error {
		if page.HasMore = len(page.Items) == limit; page.HasMore {
			return nil
		}
		item, err := scan(Prefixed(row, &after))
		page.Items = append(page.Items, item)
		return err
	}, query, append([]any{after, limit + 1}, args...)...)
	page.NextCursor = strconv.FormatInt(after, 10)
	return page, err
}

// Prefixed returns a row that first scans its leading columns into first, so
// that a record's own scan function can read the rest.
func Prefixed(row Row, first ...any) Row { return prefixedRow{row, first} }

type prefixedRow struct {
	row   Row
	first []any
}

func (p prefixedRow) Scan(into ...any) error { return p.row.Scan(append(p.first, into...)...) }
