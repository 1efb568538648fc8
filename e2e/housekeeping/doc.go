// Package housekeeping tests, on the built binary, what is removed with age and
// what Workers share.
package housekeeping
