package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

const (
	maxSurveyed = 500_000
	// maxMasks keeps within the arguments that bubblewrap takes.
	maxMasks = 1500
	// maxMaskText bounds the text that stands in for hidden files, in all.
	maxMaskText = 256 << 10
)

// Keys knows which files of a user's folder hold secrets, and keeps their values
// in a [redact.Set]. It is safe for concurrent use.
//
// A file is private if it holds a secret that its repository has not committed.
// What is committed is a fixture: the file stays, and the value is still masked.
type Keys struct {
	dir    string
	hidden []string
	set    *redact.Set

	mu    sync.Mutex
	files map[string]*fileScan // by absolute path
	repos map[string]*committed
	// authored has the values that Workers wrote themselves.
	authored map[string]bool
	watch    keyfile.Watch
	nextPoll time.Time
}

// OpenKeys follows dir, but for the hidden paths in it. Files with a telling name
// at its top count from the set's next use on, and all others after [Keys.Learn].
func OpenKeys(dir string, hidden []string, set *redact.Set) *Keys {
	k := &Keys{dir: dir, hidden: hidden, set: set, files: map[string]*fileScan{}, repos: map[string]*committed{}, authored: map[string]bool{}}
	k.watch.Add(nil, []string{dir})
	set.Poll(k.poll)
	return k
}

// poll never waits, since a survey uses the set too, and takes at most a tenth of the time.
func (k *Keys) poll() {
	if !k.mu.TryLock() {
		return
	}
	defer k.mu.Unlock()
	if time.Now().After(k.nextPoll) {
		k.refresh(context.Background())
	}
}

// Refresh reads again the files with secrets that have changed.
func (k *Keys) Refresh(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.refresh(context.WithoutCancel(ctx)) // the watch tells of a change only once
}

func (k *Keys) refresh(ctx context.Context) {
	began := time.Now()
	changed := k.watch.Changed()
	k.nextPoll = time.Now().Add(9 * time.Since(began))
	if len(changed) > 0 {
		k.review(ctx, changed, keyfile.MaxSize)
	}
}

// Learn searches the folder for settings and key files, and learns their values.
func (k *Keys) Learn(ctx context.Context) {
	k.mu.Lock()
	defer k.mu.Unlock()
	paths, _ := k.walk(ctx) // in too large a folder, what was found still counts
	k.review(ctx, k.likely(paths), keyfile.MaxSize)
}

// A Masking hides the private files of a folder from a command that runs in it.
type Masking struct {
	// Masks has the text to show in place of each, by absolute path.
	Masks map[string]string
	// Notice names those whose names would not explain it.
	Notice string
}

// Masking searches every file of the folder.
func (k *Keys) Masking(ctx context.Context) (Masking, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	paths, err := k.walk(ctx)
	if err != nil {
		return Masking{}, err
	}
	// The first round learns the values that the second finds copies of.
	k.review(ctx, k.likely(paths), keyfile.MaxSize)
	private := k.review(ctx, paths, keyfile.MaxSize)
	if len(private) > maxMasks {
		return Masking{}, fmt.Errorf("over %d files in the workspace hold secrets, too many to hide: %s; delete them or move them away",
			maxMasks, some(k.names(private)))
	}

	masking, room := Masking{Masks: map[string]string{}}, maxMaskText
	for _, path := range private {
		text := k.standIn(path)
		if len(text) > room {
			text = keyfile.Stub
		}
		masking.Masks[path], room = text, room-len(text)
	}
	if surprising := slices.DeleteFunc(k.names(private), keyfile.Named); len(surprising) > 0 {
		masking.Notice = fmt.Sprintf("The secrets in %s are hidden, so nothing can change or remove those files.", some(surprising))
	}
	return masking, ctx.Err()
}

// Watched returns the paths at which a new secret is likely to appear.
func (k *Keys) Watched() (files, folders []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.watch.Paths()
}

// private returns those of some absolute paths that are private. It reads them whole.
func (k *Keys) private(ctx context.Context, paths ...string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.review(ctx, paths, maxUntrackedFile)
}

// learnWork learns the fixtures of the commits that a Worker was given. What it
// wrote and the user applied counts as committed, or its own test keys would turn into secrets.
func (k *Keys) learnWork(ctx context.Context, w *worker) {
	k.mu.Lock()
	defer k.mu.Unlock()
	before := len(k.authored)
	for _, value := range w.Authored {
		k.authored[value] = true
	}
	news, repo := len(k.authored) > before, k.repoAt(w.Top)
	for _, commit := range w.Taken {
		if !w.Plain && !repo.learned[commit] {
			repo.followHead(ctx) // only the head can tell a password from one of the project's words
			repo.learn(ctx, commit)
			news = true
		}
	}
	if news {
		k.review(ctx, nil, 0)
	}
}

// walk lists the files that could hold secrets, and forgets those that are gone.
func (k *Keys) walk(ctx context.Context) (paths []string, err error) {
	if k.dir == "/" || slices.Contains(k.hidden, k.dir) {
		return nil, nil // such as the home folder, in which no job runs
	}
	entries, present := 0, map[string]bool{}
	err = filepath.WalkDir(k.dir, func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxSurveyed {
			return fmt.Errorf("the workspace holds over %d files, too many to search for secrets; use a smaller folder", maxSurveyed)
		}
		switch closed := slices.Contains(k.hidden, path); {
		case err != nil: // the sandbox hides a folder that cannot be listed
		case entry.IsDir() && (closed || keyfile.Foreign(k.name(path))):
			return fs.SkipDir
		case !entry.IsDir() && !closed && (entry.Type().IsRegular() || keyfile.Named(k.name(path))):
			paths, present[path] = append(paths, path), true
		}
		return ctx.Err()
	})
	if err != nil {
		return paths, err
	}
	maps.DeleteFunc(k.files, func(path string, _ *fileScan) bool { return !present[path] && within(k.dir, path) })
	return paths, nil
}

// likely keeps the paths that may hold a value which no pattern would find elsewhere.
func (k *Keys) likely(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !keyfile.Settings(k.name(path)) })
}

// name leaves out the folders above the workspace, which say nothing of a file.
func (k *Keys) name(path string) string {
	name, _ := filepath.Rel(k.dir, path) // both are absolute
	return name
}

func (k *Keys) names(paths []string) (names []string) {
	for _, path := range paths {
		names = append(names, k.name(path))
	}
	return names
}
