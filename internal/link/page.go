package link

import (
	"errors"
	"fmt"
	"net/url"
)

const maxPageURL = 8 << 10

// ParsePage checks the address of [JobSpec.Page], or one that it redirects to. No error repeats it, as it may hold a password.
func ParsePage(address string) (*url.URL, error) {
	target, err := url.Parse(address)
	switch {
	case len(address) > maxPageURL:
		return nil, fmt.Errorf("the URL is over %d KiB; use a shorter one", maxPageURL>>10)
	case err != nil:
		return nil, errors.New("the URL is malformed; give one such as https://example.com/docs, with special characters percent-encoded")
	case target.Scheme == "file":
		return nil, errors.New("only http:// and https:// URLs can be fetched; read_file reads a file")
	case target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "":
		return nil, errors.New("the URL must begin with http:// or https:// and a host, such as http://localhost:3000/")
	case target.User != nil:
		return nil, errors.New("the URL holds a login, which is never sent; leave it out, as the broker adds the credentials that you have")
	}
	return target, nil
}
