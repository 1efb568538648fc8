package workspace

import (
	"bufio"
	"context"
	"crypto/sha1" //nolint:gosec // git names its objects by it
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"earshot/internal/redact"
	"earshot/internal/runner/git"
	"earshot/internal/secret/keyfile"
)

const (
	// maxFixtureBytes bounds the values that one repository's commits add to a scrubber.
	maxFixtureBytes = 64 << 10
	// maxHistory is how many commits back are searched for key files.
	maxHistory = "5000"
)

// committed knows what one repository has in its commits. A nil one has nothing.
//
// A job may have made the repository, so this runs only commands that read
// objects: they use no filter, hook or remote.
type committed struct {
	git  git.Repo
	head string
	// blobs has the files of the head, by their path from the top.
	blobs map[string]string
	// places has, for each text that was searched for, where it was found.
	places map[string]place
	// learned has the commits and blobs that were read for fixtures.
	learned  map[string]bool
	latest   string // the last such commit
	fixtures []redact.Secret
	room     int
}

type place int

const (
	nowhere place = iota + 1
	inSettings
	elsewhere
)

func newCommitted(top string) *committed {
	return &committed{
		git:    git.In(top).With("GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1"),
		places: map[string]place{}, learned: map[string]bool{}, room: maxFixtureBytes,
	}
}

func (c *committed) followHead(ctx context.Context) {
	head := c.git.Resolve(ctx, "HEAD")
	if head == c.head {
		return
	}
	if blobs := c.tree(ctx, head); ctx.Err() == nil {
		c.head, c.blobs = head, blobs
		clear(c.places)
		c.learn(ctx, head)
	}
}

func (c *committed) tree(ctx context.Context, commit string) map[string]string {
	blobs := map[string]string{}
	entries, _ := c.git.List(ctx, "ls-tree", "-r", "-z", commit) // without a commit, all is uncommitted
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		if _, blob, ok := strings.Cut(about, " blob "); ok {
			blobs[name] = blob
		}
	}
	return blobs
}

func (c *committed) blobAt(path string) string {
	if c == nil {
		return ""
	}
	return c.blobs[strings.TrimPrefix(path[len(c.git.Dir):], "/")]
}

func isBlob(name string, data []byte) bool {
	if name == "" {
		return false
	}
	sum := sha256.New()
	if len(name) == 2*sha1.Size {
		sum = sha1.New() //nolint:gosec // as above
	}
	fmt.Fprintf(sum, "blob %d\x00%s", len(data), data)
	return fmt.Sprintf("%x", sum.Sum(nil)) == name
}

// learn adds the values in a commit's settings and key files to the fixtures.
func (c *committed) learn(ctx context.Context, commit string) {
	if commit == "" || c.learned[commit] {
		return
	}
	blobs := c.blobs
	if commit != c.head {
		blobs = c.tree(ctx, commit)
	}
	var files []version
	for _, name := range slices.Sorted(maps.Keys(blobs)) {
		if keyfile.Settings(name) {
			files = append(files, version{name, blobs[name]})
		}
	}
	files = namedFirst(files, func(file version) string { return file.name })
	files = slices.DeleteFunc(append(files, c.formerKeyFiles(ctx, commit)...), func(file version) bool { return c.learned[file.blob] })
	values := valuesIn(ctx, c.git, files)
	c.search(ctx, slices.DeleteFunc(slices.Clone(values), func(value redact.Secret) bool { return !couldBeWord(value) }))
	if ctx.Err() != nil {
		return
	}

	c.learned[commit], c.latest = true, commit
	for _, file := range files {
		c.learned[file.blob] = true
	}
	for _, value := range values {
		if len(value.Value) <= c.room && !c.isWord(value) && !slices.Contains(c.fixtures, value) {
			c.fixtures, c.room = append(c.fixtures, value), c.room-len(value.Value)
		}
	}
}

// A version is one content of a file.
type version struct{ name, blob string }

// formerKeyFiles returns those that were changed or removed, which git log shows still.
func (c *committed) formerKeyFiles(ctx context.Context, commit string) (files []version) {
	args := []string{"rev-list", "--max-count=" + maxHistory, commit}
	if c.latest != "" {
		args = append(args, "^"+c.latest)
	}
	commits, _ := c.git.Text(ctx, args...) // a history that cannot be read shows nothing
	changes, _ := c.git.Given(commits+"\n").List(ctx, "diff-tree", "--stdin", "-r", "-z", "--no-commit-id", "--no-renames", "--diff-filter=DM")
	for change := range slices.Chunk(changes, 2) {
		if about := strings.Fields(change[0]); len(change) == 2 && len(about) > 2 && keyfile.Named(change[1]) {
			files = append(files, version{change[1], about[2]})
		}
	}
	return files
}

func valuesIn(ctx context.Context, repo git.Repo, files []version) (values []redact.Secret) {
	if len(files) == 0 {
		return nil
	}
	var asked strings.Builder
	for _, file := range files {
		asked.WriteString(file.blob + "\n")
	}
	batch := repo.Given(asked.String())
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(batch.Stream(ctx, writer, "cat-file", "--batch=%(objectsize)")) }()

	objects := bufio.NewReader(reader)
	for _, file := range files {
		header, _ := objects.ReadString('\n')
		var size int64
		if _, err := fmt.Sscanf(header, "%d\n", &size); err != nil {
			continue // a partial clone lacks it
		}
		content := io.LimitReader(objects, size+1) // a line break follows each
		data, _ := io.ReadAll(io.LimitReader(content, min(size, keyfile.MaxSize)))
		_, _ = io.Copy(io.Discard, content)
		values = append(values, keyfile.Values(file.name, data)...)
	}
	return values
}

// search finds out where the head has each value.
func (c *committed) search(ctx context.Context, values []redact.Secret) {
	if c == nil || c.head == "" {
		return
	}
	asked := map[string]place{}
	for _, value := range values {
		if text := longestLine(value); c.places[text] == 0 && len(text) >= keyfile.MinSought {
			asked[text] = nowhere
		}
	}
	if len(asked) == 0 {
		return
	}
	grep := c.git.Given(strings.Join(slices.Collect(maps.Keys(asked)), "\n"))
	options := []string{"grep", "-F", "-I", "-o", "-z", "--no-color", "--no-line-number", "--no-column",
		"--no-textconv", "--no-recurse-submodules", "-f", "-", c.head}
	matches, _ := grep.Text(ctx, append(options, "--")...) // it fails when it finds nothing
	for match := range strings.SplitSeq(matches, "\n") {
		where, text, _ := strings.Cut(match, "\x00")
		switch _, name, _ := strings.Cut(where, ":"); {
		case asked[text] == 0:
		case keyfile.Settings(name):
			asked[text] = max(asked[text], inSettings)
		default:
			asked[text] = elsewhere
		}
	}
	if ctx.Err() == nil {
		maps.Copy(c.places, asked)
	}
}

// has reports whether a value that was searched for is committed.
func (c *committed) has(value redact.Secret) bool {
	return c != nil && c.places[longestLine(value)] > nowhere
}

// isWord reports whether a value that was searched for is one of the project's own
// words, such as its name used as a password. To mask it would shred the source.
func (c *committed) isWord(value redact.Secret) bool {
	return c != nil && couldBeWord(value) && c.places[longestLine(value)] == elsewhere
}

func couldBeWord(value redact.Secret) bool {
	return !strings.ContainsAny(value.Value, "0123456789!#$%&*+@^") && !redact.Random(value.Value)
}

// longestLine stands for a value in a search, which goes by lines. It takes the
// last, as keys of one kind begin alike.
func longestLine(value redact.Secret) (longest string) {
	for line := range strings.Lines(value.Value) {
		if line = strings.TrimSpace(line); len(line) >= len(longest) && !strings.HasPrefix(line, "-----") {
			longest = line
		}
	}
	return longest
}
