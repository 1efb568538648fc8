// Package fetch prints a web page for a Worker.
//
// It runs as one of the Worker's jobs: see [Command] and [Reexec]. So the broker's rules
// hold for it as for any other, and a hostile page is parsed inside the sandbox.
package fetch

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"syscall"

	"earshot/internal/link"
	"earshot/internal/public"
)

const (
	helperName   = "fetch-page"
	maxRedirects = 10
)

// Command is shell text that takes this program's path and a URL as its arguments.
const Command = `exec "$1" ` + helperName + ` "$2"`

// Reexec fetches a page and exits, if that is what this process was started for.
func Reexec() {
	if len(os.Args) != 3 || os.Args[1] != helperName {
		return
	}
	text, err := page(context.Background(), os.Getenv("HTTPS_PROXY"), os.Args[2])
	if err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	fmt.Println(text)
	syscall.Exit(0) // os.Exit would sleep for a second under the race detector
}

func page(ctx context.Context, proxy, address string) (string, error) {
	target, err := link.ParsePage(address)
	if err != nil {
		return "", err
	}
	c, err := newClient(proxy)
	if err != nil {
		return "", err
	}
	var moved string
	for range maxRedirects + 1 {
		a, err := c.get(ctx, target)
		if err != nil {
			return "", fmt.Errorf("%s%w", moved, err)
		}
		location := a.header.Get("Location")
		if a.status/100 != 3 || location == "" {
			text, err := a.show(target)
			if err != nil {
				return "", fmt.Errorf("%s%w", moved, err)
			}
			return moved + text, nil
		}
		if target, err = redirect(target, location); err != nil {
			return "", err
		}
		moved = fmt.Sprintf("Redirected to %s\n", target)
	}
	return "", fmt.Errorf("it redirects more than %d times, perhaps for want of a cookie or a login; look for another source", maxRedirects)
}

func redirect(from *url.URL, location string) (*url.URL, error) {
	to, err := from.Parse(location)
	if err == nil {
		location = to.String()
	}
	if to, err = link.ParsePage(location); err != nil {
		return nil, fmt.Errorf("it redirects to an address that is not followed: %w", err)
	}
	// The broker does not see these requests, so its guard has to be repeated here.
	if isOwn(to) && !isOwn(from) {
		return nil, fmt.Errorf("it redirects to %s, which is not a public address, so that was not followed", to.Host)
	}
	return to, nil
}

// isOwn reports whether an address is on the Worker's own loopback network. Servers often print theirs as 0.0.0.0.
func isOwn(u *url.URL) bool { return public.Loopback(u.Hostname()) || u.Hostname() == "0.0.0.0" }
