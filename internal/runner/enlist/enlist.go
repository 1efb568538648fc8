// Package enlist adds a workspace to a user's configuration, and lists those that it has.
//
// Start at [Add]. It runs as the user's own command, whether or not a runner does.
package enlist

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"earshot/internal/config"
	"earshot/internal/lazy"
	"earshot/internal/runner"
	"earshot/internal/runner/git"
)

// An Order is one run of `earshot workspaces add`.
type Order struct {
	// From is a folder, a clone URL or OWNER/REPO on Server. Name and Into, the folder of a clone, may be empty.
	From, Name, Into, Server string
	Schema                   config.Schema
	Config                   *config.Config
	DataDir                  string
	// Say prints a line for the user.
	Say func(format string, args ...any)
}

// Add checks a folder, cloning it first if need be, and gives it a section in the configuration's file.
func Add(ctx context.Context, o Order) error {
	// A bad name must not leave a clone behind.
	if o.Name == runner.DefaultWorkspace || notInName().MatchString(o.Name) {
		return fmt.Errorf(`give --name another name: not %q, of letters, digits, "_", "." and "-", with a letter or digit first`,
			runner.DefaultWorkspace)
	}
	address, err := o.address()
	if err != nil {
		return err
	}
	folder := o.From
	if address != "" {
		if folder, err = o.clone(ctx, address); err != nil {
			return err
		}
	} else if o.Into != "" {
		return errors.New("--into is for a repository to clone; leave it out for a folder")
	}
	if folder, err = o.check(ctx, folder); err != nil {
		return err
	}
	var told []string
	_, err = o.Schema.Edit(o.Config.Path, func(before *config.Config, e *config.Editor) (err error) {
		told, err = o.edit(ctx, before, e, folder)
		return err
	})
	if err == nil {
		o.Say("%s", strings.Join(told, "\n"))
	}
	return err
}

// check returns the real path of a folder that Workers can work on.
func (o Order) check(ctx context.Context, given string) (string, error) {
	folder := realPath(given)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is no folder; name one, a clone URL or OWNER/REPO", given)
	}
	if holds(folder, realPath("~")) || holds(realPath(o.DataDir), folder) {
		return "", fmt.Errorf("%s holds your home folder or is Earshot's own, which Workers never see; name a project's folder", folder)
	}
	if bare, _ := git.In(folder).Text(ctx, "rev-parse", "--is-inside-git-dir"); bare == "true" {
		return "", fmt.Errorf("%s has git's own data and no files to work on; name a clone of it", folder)
	}
	top, _, err := git.Locate(ctx, folder)
	if err != nil {
		return "", fmt.Errorf("%s cannot be used: %w", folder, err)
	}
	if top == "" {
		o.Say("%s is not a git repository, so work on it comes back with no branch.", folder)
	}
	return folder, nil
}

var notInName = lazy.Regexp(`^[^A-Za-z0-9]+|[^A-Za-z0-9_.-]+`)

func (o Order) edit(ctx context.Context, before *config.Config, e *config.Editor, folder string) (told []string, err error) {
	name := cmp.Or(o.Name, strings.Trim(notInName().ReplaceAllString(filepath.Base(folder), "-"), "-"), "workspace")
	for other, section := range before.Workspaces {
		if realPath(section.Path) == folder {
			return []string{fmt.Sprintf("%s is the workspace %s already.", folder, other)}, nil
		}
	}
	if other, taken := before.Workspaces[name]; taken {
		return nil, fmt.Errorf("the workspace %s is %s; choose another name with --name", name, other.Path)
	} else if name == runner.DefaultWorkspace {
		return nil, fmt.Errorf("%s is the name of the folder under [workspace]; choose another with --name", name)
	}
	inUse, byFlag := o.inUse(ctx, before)
	hasSettings := !reflect.DeepEqual(before.Workspace, config.Workspace{})
	// A section of its own would take the place of what is set under [workspace], and of the name that its Workers know.
	if inUse == folder && (hasSettings || o.Name == "" && runner.UseOf(o.DataDir).File != "") {
		if before.Workspace.Path == "" {
			e.Set([]string{"workspace"}, "path", folder)
		}
		return []string{fmt.Sprintf("%s is the workspace %s already, which [workspace] describes.", folder, runner.DefaultWorkspace)}, nil
	}
	e.Set([]string{"workspaces", name}, "path", folder)
	told = []string{fmt.Sprintf("Added %s to %s as the workspace %s.", folder, before.Path, name)}
	switch {
	case byFlag || before.Workspace.Path != "" || inUse == folder || comesFirst(before, name):
	case inUse != "":
		e.Set([]string{"workspace"}, "path", inUse)
		told = append(told, fmt.Sprintf("%s stays the default workspace: it is now the path under [workspace].", inUse))
	case hasSettings:
		told = append(told, "[workspace] has no path, so it now counts only with --workspace; give it one to keep it.")
	}
	return told, nil
}

// comesFirst reports whether a named workspace sorts before this name, and so stays the default one.
func comesFirst(c *config.Config, name string) bool {
	for other := range c.Workspaces {
		if other < name {
			return true
		}
	}
	return false
}

// inUse returns the folder of the default workspace, or "" if there is no telling.
func (o Order) inUse(ctx context.Context, c *config.Config) (folder string, byFlag bool) {
	use := runner.UseOf(o.DataDir)
	switch known := config.SameFile(use.File, realPath(c.Path)); {
	case known && use.Flag != "":
		return use.Flag, true
	case c.Workspace.Path != "" || len(c.Workspaces) > 0 && (!known || !use.Running):
		folders, _ := runner.Folders(c) // One that is gone is the reload's to report.
		if len(folders) == 0 {
			return "", false
		}
		return folders[0].Path, false
	case known:
		folder = use.Folders[0].Path
	case os.Getenv("EARSHOT_URL") == "":
		// Earshot would start here, but only a repository is likely to be meant.
		if top, _, _ := git.Locate(ctx, realPath(".")); top != "" {
			folder = realPath(".")
		}
	}
	if _, err := os.Stat(folder); err != nil || holds(folder, realPath("~")) {
		return "", false
	}
	return folder, false
}

// realPath makes a path absolute, and follows its links if it exists.
func realPath(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = filepath.Join(home, path[1:])
	}
	absolute, _ := filepath.Abs(path)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute)
}

func holds(folder, path string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}
