// Package credentials tests, through the built binary, that jobs use keys and
// never see one.
package credentials
