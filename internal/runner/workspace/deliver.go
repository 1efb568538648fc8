package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const (
	maxBundle  = 1 << 30
	maxMessage = 16 << 10
	// workRef is the one ref that is taken from a bundle.
	workRef = "refs/earshot/work"
)

// bundleScript runs in the clone, as a job. Its arguments are the commit
// message, the base and the bundle's path. It leaves an empty file when there
// are no commits to deliver.
const bundleScript = `set -e
git() { command git -c core.hooksPath=/dev/null -c commit.gpgSign=false -c gc.auto=0 -c maintenance.auto=false "$@"; }
if [ -n "$(git ls-files --unmerged :/)" ]; then
	echo "error: a merge or rebase has conflicts; resolve them and git add the files, or abort it"
	exit 1
fi
git add --all
git diff --cached --quiet || git commit --quiet --message "$1"
git update-ref ` + workRef + ` HEAD
newest=$(git rev-list --max-count=1 HEAD "^$2")
if [ -n "$newest" ]; then git bundle create --quiet "$3" ` + workRef + ` "^$2"; else : >"$3"; fi`

// Deliver implements [link.Workspaces].
func (m *Manager) Deliver(ctx context.Context, req link.DeliverRequest) (link.Branch, error) {
	leave, err := m.enter(ctx, req.Fence)
	if err != nil {
		return link.Branch{}, err
	}
	defer leave()
	w, err := m.load(req.Worker)
	if err != nil || w.Checkout.InPlace {
		return link.Branch{}, err
	}
	if w.Removed {
		return lastBranch(ctx, w), ctx.Err()
	}
	var handed link.Branch
	err = m.withWork(ctx, w, req.Message, func(quarantine git, tip string, branch link.Branch) error {
		if branch.Name == "" {
			return m.withdraw(ctx, w)
		}
		if err := m.publish(ctx, quarantine, w, tip); err != nil {
			return err
		}
		handed = branch
		return nil
	})
	return handed, err
}

// withWork commits what is in a clone, and gives use its commits in a repository
// of their own. The branch has no name if the Worker has changed nothing.
func (m *Manager) withWork(ctx context.Context, w *worker, message string,
	use func(quarantine git, tip string, branch link.Branch) error) (err error) {
	scratch, err := os.MkdirTemp(m.scratchDir(), "")
	if err != nil {
		return m.orFull(err)
	}
	defer func() {
		err = m.orFull(err)
		os.RemoveAll(scratch)
	}()
	bundle, quarantine := filepath.Join(scratch, "bundle"), git{dir: filepath.Join(scratch, "quarantine")}
	size, err := m.collect(ctx, w, message, bundle)
	if err != nil {
		return fmt.Errorf("the work could not be collected from the clone: %w", err)
	}
	if size == 0 {
		return use(quarantine, "", link.Branch{})
	}
	tip, err := unbundle(ctx, git{dir: w.Top}, quarantine, bundle)
	if err != nil {
		return fmt.Errorf("the clone's commits could not be read: %w", err)
	}
	branch, err := summarize(ctx, quarantine, w, tip)
	if err != nil {
		return err
	}
	if branch.Stat == "" && quarantine.isAncestor(ctx, w.Base, tip) {
		branch = link.Branch{}
	}
	return use(quarantine, tip, branch)
}

// collect has a job bundle the clone's commits, and copies the bundle to a path
// where no job can change it. It returns the bundle's size.
func (m *Manager) collect(ctx context.Context, w *worker, message, to string) (int64, error) {
	place := m.placeOf(w)
	private, err := os.OpenRoot(place.Private)
	if err != nil {
		return 0, err
	}
	defer private.Close()
	name := filepath.Join(tmpFolder, rand.Text()+".bundle")
	defer private.Remove(name) //nolint:errcheck // it may never have been made
	message = record.Head(record.Storable(redact.Unmark(m.scrub(strings.TrimSpace(message)), "(a secret)")), maxMessage)
	err = m.Run(ctx, place, bundleScript, cmp.Or(message, "Work of "+w.ID), w.Base, filepath.Join(place.Private, name))
	if err != nil {
		return 0, err
	}
	if info, err := private.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return 0, errors.New("git left no bundle file")
	}
	bundle, _, err := openRegular(private, name)
	if err != nil {
		return 0, err
	}
	defer bundle.Close()
	copied, err := os.Create(to)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(copied, io.LimitReader(bundle, maxBundle+1))
	if size > maxBundle {
		err = fmt.Errorf("the commits take over %d GiB; take build output and data out of them", maxBundle>>30)
	}
	return size, errors.Join(err, copied.Close())
}

// unbundle unpacks a bundle into a new repository that borrows the user's
// objects, where it can be checked before any of it enters theirs.
func unbundle(ctx context.Context, user, quarantine git, bundle string) (tip string, err error) {
	if err := user.initLike(ctx, quarantine.dir, "--bare"); err != nil {
		return "", err
	}
	objects, err := user.path(ctx, "objects")
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(quarantine.dir, "objects", "info", "alternates"), []byte(objects+"\n"), 0o600); err != nil {
		return "", err
	}
	if shallow, err := os.ReadFile(filepath.Join(filepath.Dir(objects), "shallow")); err == nil {
		if err := os.WriteFile(filepath.Join(quarantine.dir, "shallow"), shallow, 0o600); err != nil {
			return "", err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	// Unlike fetch, this takes nothing but a bundle, and makes no ref.
	heads, err := quarantine.text(ctx, "bundle", "unbundle", bundle, workRef)
	if err != nil {
		return "", err
	}
	hash, _, _ := strings.Cut(heads, " ")
	if tip = quarantine.commit(ctx, hash); tip == "" {
		return "", errors.New("the bundle lacks the Worker's commit")
	}
	return tip, quarantine.run(ctx, "update-ref", workRef, tip)
}

func summarize(ctx context.Context, g git, w *worker, tip string) (link.Branch, error) {
	commits, err := g.text(ctx, "rev-list", "--reverse", "--topo-order", tip, "^"+w.Base)
	if err != nil {
		return link.Branch{}, err
	}
	stat, err := g.text(ctx, "diff-tree", "-r", "-M", "--shortstat", w.Base, tip)
	return link.Branch{Name: w.branch(), Commits: strings.Fields(commits), Stat: strings.TrimSpace(stat)}, err
}

// receiving is git in the user's repository, checking each object as it arrives.
func receiving(w *worker) git {
	return git{dir: w.Top}.with("GIT_CONFIG_PARAMETERS='fetch.fsckObjects=true' 'protocol.file.allow=always'")
}

// publish moves the branch in the user's repository to tip, unless its commits hold a secret.
func (m *Manager) publish(ctx context.Context, quarantine git, w *worker, tip string) error {
	if err := m.checkForSecrets(ctx, quarantine, w, tip); err != nil {
		return err
	}
	user := receiving(w)
	if current := user.commit(ctx, w.branchRef()); current != tip {
		if current != "" && current != w.Tip && !quarantine.isAncestor(ctx, current, tip) {
			return fmt.Errorf("%s has commits that are not the Worker's, and they would be lost; "+
				"the user can rename that branch, and then the work can be delivered", w.branch())
		}
		err := user.receive(ctx, quarantine, w.branchRef())
		if err != nil && strings.Contains(strings.ToLower(err.Error()), "refusing to fetch into") {
			return fmt.Errorf("%s is checked out in the workspace, so it cannot be moved; "+
				"the user can switch to another branch, and then the work can be delivered", w.branch())
		} else if err != nil {
			return fmt.Errorf("the repository refused the Worker's commits: %w", err)
		}
	}
	w.Tip = tip
	return m.save(w)
}

// withdraw deletes the branch of work that the Worker has since undone.
func (m *Manager) withdraw(ctx context.Context, w *worker) error {
	user := git{dir: w.Top}
	if w.Tip == "" || user.commit(ctx, w.branchRef()) != w.Tip {
		return nil
	}
	if err := user.changeRef(ctx, "branch", "--quiet", "-D", w.branch()); err != nil {
		return fmt.Errorf("the Worker has undone its changes, but their branch could not be deleted: %w", err)
	}
	w.Tip = ""
	return m.save(w)
}
