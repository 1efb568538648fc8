package workspace

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"earshot/internal/redact"
	"earshot/internal/secret"
	"earshot/internal/secret/keyfile"
)

const (
	// maxSecretBytes bounds the values of one folder, as each job builds a scrubber of them.
	maxSecretBytes = 256 << 10
	// maxOpenMask is the largest file that is shown with only its secrets left out.
	maxOpenMask = 64 << 10
)

// A fileScan is what a file held when it was last read.
type fileScan struct {
	stamp keyfile.Stamp
	repo  *committed // nil outside a repository
	// blob is the name of its content at the repository's head, if it has one, and
	// pristine says that it still has that content.
	blob     string
	pristine bool
	// file is what scrubber found in the first limit bytes.
	file     keyfile.File
	scrubber *redact.Scrubber
	limit    int64
	private  bool
}

// review reads what has changed of some files, tells the set all that is known,
// and returns those of them that are private.
func (k *Keys) review(ctx context.Context, paths []string, limit int64) []string {
	scrubber, repoOf := k.set.Scrubber(), k.repoFinder(ctx)
	for _, path := range paths {
		if ctx.Err() == nil {
			k.look(path, repoOf(filepath.Dir(path)), scrubber, limit)
		}
	}
	// Cut short, git would seem to have committed nothing.
	if known := k.judge(ctx); ctx.Err() == nil {
		k.set.Put(k.dir, known)
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return k.files[path] == nil || !k.files[path].private })
}

func (k *Keys) look(path string, repo *committed, scrubber *redact.Scrubber, limit int64) {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() { // .env is also a common name for a virtualenv
		delete(k.files, path)
		return
	}
	now := &fileScan{stamp: keyfile.StampOf(info), repo: repo, blob: repo.blobAt(path), scrubber: scrubber, limit: min(limit, info.Size())}
	if last := k.files[path]; last != nil && last.stamp.Same(now.stamp) && last.repo == repo && last.blob == now.blob &&
		(last.pristine || last.scrubber == scrubber && last.limit >= now.limit) {
		return
	}
	k.files[path] = now

	name := k.name(path)
	data, _ := keyfile.Load(path, keyfile.SniffSize) // what cannot be read is judged by its name
	if keyfile.IsBinary(keyfile.Decode(data)) && !keyfile.Named(name) && limit <= keyfile.MaxSize {
		return
	}
	if len(data) == keyfile.SniffSize {
		data, _ = keyfile.Load(path, limit)
	}
	if now.pristine = isBlob(now.blob, data); now.pristine {
		now.scrubber = nil
		return
	}
	now.file = keyfile.Read(name, data, scrubber)
}

// judge sorts the values of the files into secrets and fixtures.
func (k *Keys) judge(ctx context.Context) (known redact.Knowledge) {
	var holding []string
	asked := map[*committed][]redact.Secret{}
	for path, s := range k.files {
		if s.file.Holds() {
			holding, asked[s.repo] = append(holding, path), append(asked[s.repo], s.file.Values...)
		}
	}
	for repo, values := range asked {
		repo.search(ctx, values)
	}
	// Files with a telling name get the room first.
	slices.Sort(holding)
	holding = namedFirst(holding, k.name)

	// A build copies public values into its output, which must stay its to replace.
	public := map[string]bool{}
	for _, values := range asked {
		for _, value := range values {
			public[value.Value] = public[value.Value] || secret.Public(value.Name)
		}
	}

	room := maxSecretBytes
	for i, path := range holding {
		s := k.files[path]
		s.private = s.file.Known || keyfile.Closed(k.name(path))
		for _, value := range s.file.Values {
			isSecret := !k.authored[value.Value] && !public[value.Value] && !s.repo.has(value)
			s.private = s.private || isSecret
			switch room -= len(value.Value); {
			case room < 0 || s.repo.isWord(value):
			case isSecret && !secret.Ordinary(value.Value): // elsewhere, a word is no leak
				known.Secrets = append(known.Secrets, value)
			default:
				known.Fixtures = append(known.Fixtures, value)
			}
		}
		if i < maxMasks {
			k.watch.Add([]string{path}, nil)
		}
	}
	for _, top := range slices.Sorted(maps.Keys(k.repos)) {
		known.Fixtures = append(known.Fixtures, k.repos[top].fixtures...)
	}
	return known
}

// namedFirst moves the files with a telling name to the front, in their order.
func namedFirst[File any](files []File, name func(File) string) []File {
	var named, others []File
	for _, file := range files {
		if keyfile.Named(name(file)) {
			named = append(named, file)
		} else {
			others = append(others, file)
		}
	}
	return append(named, others...)
}

// standIn returns what a private file shows. One that a build or git needs loses
// only its secrets.
func (k *Keys) standIn(path string) string {
	name := k.name(path)
	data, _ := keyfile.Load(path, keyfile.MaxSize) // an unreadable one shows nothing
	needed := keyfile.IsSource(name) || keyfile.IsGitFile(name) || k.files[path].blob != "" && !keyfile.Named(name)
	if needed && !keyfile.Closed(name) && len(data) <= maxOpenMask && !keyfile.IsBinary(keyfile.Decode(data)) {
		return keyfile.Without(name, data, k.set.Scrubber())
	}
	return keyfile.Outline(name, data)
}

// repoFinder returns a function that gives the repository around a folder, or
// nil. It looks at the head of each once.
func (k *Keys) repoFinder(ctx context.Context) func(dir string) *committed {
	found := map[string]*committed{}
	var find func(dir string) *committed
	find = func(dir string) *committed {
		if repo, ok := found[dir]; ok {
			return repo
		}
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			found[dir] = k.repoAt(dir)
			found[dir].followHead(ctx)
		} else if dir != "/" {
			found[dir] = find(filepath.Dir(dir))
		}
		return found[dir]
	}
	return find
}

func (k *Keys) repoAt(top string) *committed {
	if k.repos[top] == nil {
		k.repos[top] = newCommitted(top)
	}
	return k.repos[top]
}
