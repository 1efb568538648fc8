package enlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/runner/git"
)

// clonesFolder is outside the data folder, as the clones are the user's own and jobs can see nothing there.
const clonesFolder = "~/earshot-workspaces"

var (
	cloneURL = lazy.Regexp(`^((https?|ssh|git|file)://|\w[\w.-]*@[\w.-]+:)[^\s]+$`)
	repoName = lazy.Regexp(`^\w[\w.-]*(/\w[\w.-]*)+$`)
)

// address returns what to clone, or "" if From is meant as a folder.
func (o Order) address() (string, error) {
	first, _, _ := strings.Cut(o.From, "/")
	_, absent := os.Lstat(first)
	switch {
	case strings.TrimSpace(o.From) == "":
		return "", errors.New("name a folder, a clone URL or OWNER/REPO")
	case cloneURL().MatchString(o.From):
		if parsed, err := url.Parse(o.From); strings.HasPrefix(o.From, "http") && (err != nil || parsed.User != nil) {
			return "", errors.New("give a plain URL, with no login or token in it, and leave signing in to git's credential helper")
		}
		return o.From, nil
	case repoName().MatchString(o.From) && absent != nil: // "src/ap" beside a folder "src" is a slip
		return "https://" + o.Server + "/" + strings.TrimSuffix(o.From, ".git") + ".git", nil
	}
	return "", nil
}

// clone signs in as the user's git does, which is how the runner fetches and pushes too.
func (o Order) clone(ctx context.Context, address string) (folder string, err error) {
	bare := func(address string) string { return strings.TrimSuffix(strings.TrimRight(address, "/"), ".git") }
	repo := bare(address)[strings.LastIndexAny(bare(address), "/:")+1:]
	folder = realPath(cmp.Or(o.Into, filepath.Join(clonesFolder, filepath.Base(cmp.Or(o.Name, repo)))))
	if entries, _ := os.ReadDir(folder); len(entries) > 0 {
		if origin, _ := git.In(folder).Text(ctx, "config", "--local", "remote.origin.url"); bare(origin) != bare(address) {
			return "", fmt.Errorf("%s is there already, and is no clone of %s; choose another folder with --into", folder, address)
		}
		return folder, nil
	}
	o.Say("Cloning %s into %s.", address, folder)
	if err := git.In("/").Run(ctx, "clone", "--quiet", "--", address, folder); err != nil {
		return "", fmt.Errorf("%s could not be cloned: %w; check the name, or clone it yourself and add its folder", address, err)
	}
	return folder, nil
}
