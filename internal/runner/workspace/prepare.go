package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/secret/keyfile"
)

// maxInstructions bounds what AGENTS.md adds to every prompt of a Worker.
const maxInstructions = 16 << 10

// A preparation is the making of one clone.
type preparation struct {
	*worker
	manager *Manager
	source  Source
	user    git
	notices []string
}

func (p *preparation) notice(format string, args ...any) {
	p.notices = append(p.notices, fmt.Sprintf(format, args...))
}

// Prepare implements [link.Workspaces].
func (m *Manager) Prepare(ctx context.Context, req link.PrepareRequest) (link.Checkout, error) {
	leave, err := m.enter(ctx, req.Fence)
	if err != nil {
		return link.Checkout{}, err
	}
	defer leave()
	w, err := m.load(req.Worker)
	if errors.Is(err, errNoClone) {
		w, err = m.prepare(ctx, req)
	}
	if err != nil {
		return link.Checkout{}, m.orFull(err)
	}
	return w.Checkout, nil
}

func (m *Manager) prepare(ctx context.Context, req link.PrepareRequest) (*worker, error) {
	source, err := m.Source(req.Workspace)
	if err != nil {
		return nil, err
	}
	w := &worker{Version: recordVersion, ID: req.Worker, Checkout: link.Checkout{Workspace: source.Name, Setup: source.Setup}}
	if w.Top, w.Prefix, err = locate(ctx, source.Path); err != nil {
		return nil, err
	}
	p := &preparation{worker: w, manager: m, source: source, user: git{dir: w.Top}}
	if w.Top == "" {
		w.Top, w.Checkout.InPlace, w.Checkout.Base = source.Path, true, "the folder itself"
		p.notice("The workspace is not a git repository, so the work is done in place: " +
			"changes reach the files at once, with no branch to review. Run `git init` there to give each Worker its own clone.")
	}
	// Whatever is there is half a clone from a crash, which no Worker has seen.
	place := m.placeOf(w)
	if err := errors.Join(os.RemoveAll(place.Private), place.makeFolders()); err != nil {
		return nil, err
	}
	if place.InPlace {
		m.keysOf(w).Learn(ctx)
	} else {
		if err := p.chooseBase(ctx, req); err != nil {
			return nil, fmt.Errorf("record the commit to start from: %w", err)
		}
		if err := p.clone(ctx, place); err != nil {
			defer os.RemoveAll(place.Private)
			return nil, m.orFull(fmt.Errorf("clone the workspace: %w", err))
		}
	}
	p.readInstructions(ctx, place)
	if ctx.Err() != nil {
		return nil, ctx.Err() // a notice may be due to this alone
	}
	w.Checkout.Notice = m.Sanitize(strings.Join(p.notices, " "))
	return w, m.save(w)
}

// chooseBase picks the commit to start from, and how people know it.
func (p *preparation) chooseBase(ctx context.Context, req link.PrepareRequest) error {
	keys := p.manager.keysOf(p.worker)
	keys.Learn(ctx)
	defer keys.learnWork(ctx, p.worker)

	head := p.user.commit(ctx, "HEAD")
	branch, err := p.user.text(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil {
		branch = "HEAD"
	}
	p.Base, p.Checkout.Commit, p.Checkout.Base = head, head, fmt.Sprintf("%s at %.7s", branch, head)
	if head == "" {
		p.Checkout.Base = branch + " with no commits"
	}
	if req.Commit != "" {
		if hash, err := obtain(ctx, p.user, req); err != nil {
			p.notice("Commit %.12s could not be had (%v), so the work starts from %s.", req.Commit, err, p.Checkout.Base)
		} else {
			p.Base, p.Checkout.Commit, p.Checkout.Base = hash, hash, fmt.Sprintf("commit %.7s", hash)
		}
	}
	if req.Commit == "" || p.Base == "" {
		if err := p.snapshot(ctx); err != nil {
			return err
		}
	}
	return p.user.changeRef(ctx, "update-ref", p.baseRef(), p.Base)
}

// readInstructions prefers the workspace's own file to one at the top of the
// repository around it.
func (p *preparation) readInstructions(ctx context.Context, place Place) {
	root, err := place.openTree()
	if err != nil {
		return
	}
	defer root.Close()
	up := strings.Repeat("../", strings.Count(p.Prefix, "/")+1)
	for _, name := range []string{"AGENTS.md", "CLAUDE.md", up + "AGENTS.md", up + "CLAUDE.md"} {
		target, err := resolve(root, path.Join(p.Prefix, name))
		if err != nil || keyfile.Closed(target) || place.InPlace && p.closedInPlace(ctx, target) {
			continue
		}
		file, _, err := openRegular(root, target)
		if err != nil {
			continue
		}
		// More is read than kept, so that the cut cannot hide a secret from the scrubber.
		data, _ := io.ReadAll(io.LimitReader(file, 4*maxInstructions))
		file.Close()
		text := record.Storable(p.manager.scrub(keyfile.Decode(data)))
		if len(text) > maxInstructions {
			text = record.Head(text, maxInstructions) + "\n[cut here; read " + name + " for the rest]"
		}
		p.Checkout.Instructions, p.Checkout.InstructionsFile = text, name
		return
	}
}

// closedInPlace reports whether a link from the instructions leads to secrets.
func (p *preparation) closedInPlace(ctx context.Context, name string) bool {
	full := filepath.Join(p.Top, name)
	return p.manager.hidden(p.Top, full) || !keyfile.IsSource(name) && len(p.manager.keysOf(p.worker).private(ctx, full)) > 0
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
