package toolchain

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A tool says how to learn what one of the user's package tools needs. Each step is optional.
type tool struct {
	// A tool is needed once a command has one of its words, or a workspace has one of
	// its marks. One with no marks is cheap to ask, and is needed from the start.
	words, marks string
	// read goes by the user's files and variables, and starts no program.
	read func(*Set) setup
	// ask has the tool tell its settings.
	ask func(*Set, context.Context) (setup, error)
	// probe finds where the tool downloads from.
	probe func(*Set, context.Context) setup
}

var tools = []tool{
	{read: (*Set).readGo},
	{words: "npm npx pnpm pnpx yarn corepack make", read: (*Set).readNPM, ask: (*Set).askNPM},
	{words: "pip pip3 pipx tox nox make", read: (*Set).readPip, ask: (*Set).askPip},
	{words: "yarn", marks: "yarn.lock .yarnrc .yarnrc.yml", read: (*Set).readYarn, probe: (*Set).probeYarn},
	{words: "corepack pnpm pnpx yarn", marks: "pnpm-lock.yaml yarn.lock", read: (*Set).readCorepack, probe: (*Set).probeCorepack},
	{words: "uv uvx", marks: "uv.lock pyproject.toml", read: (*Set).readUV, probe: (*Set).probeUV},
	{words: "poetry", marks: "poetry.lock poetry.toml", probe: (*Set).probePoetry},
	{words: "cargo maturin", marks: "Cargo.toml", read: (*Set).readCargo, probe: (*Set).probeCargo},
	{words: "rustup", marks: "rust-toolchain rust-toolchain.toml", read: (*Set).readRustup, probe: (*Set).probeRustup},
	{words: "mvn mvnw", marks: "pom.xml", read: (*Set).readMaven, probe: (*Set).probeMaven},
	{
		words: "gradle gradlew", marks: "build.gradle build.gradle.kts settings.gradle settings.gradle.kts",
		read: (*Set).readGradle, ask: (*Set).askGradle,
	},
}

// A setup is what tools need in a job. It holds no login.
type setup struct {
	Env map[string]string
	// Files and Links are put in the job's home folder, by their paths there. An empty file is taken away.
	Files, Links map[string]string
	Readable     []string
	// Certificates are files of roots, and Unverified are hosts, with or without a port.
	Certificates, Unverified []string
	// URLs are where packages come from. Pages are too, and name further hosts.
	URLs, Pages []string
}

// merged returns the setups as one. Where they differ, the later wins.
func merged(setups ...setup) setup {
	all := setup{Env: map[string]string{}, Files: map[string]string{}, Links: map[string]string{}}
	for _, one := range setups {
		maps.Copy(all.Env, one.Env)
		maps.Copy(all.Files, one.Files)
		maps.Copy(all.Links, one.Links)
		all.Readable, all.Certificates = append(all.Readable, one.Readable...), append(all.Certificates, one.Certificates...)
		all.Unverified = append(all.Unverified, one.Unverified...)
		all.URLs, all.Pages = append(all.URLs, one.URLs...), append(all.Pages, one.Pages...)
	}
	return all
}

// A learner keeps what has been found out about one tool.
type learner struct {
	tool
	needed      atomic.Bool
	given, told memo[setup]
	further     memo[[]string]
}

func (s *Set) newLearner(t tool) *learner {
	l := &learner{tool: t}
	l.needed.Store(t.marks == "")
	l.given.lookUp = func(context.Context) (setup, error) {
		if t.read == nil {
			return setup{}, nil
		}
		return t.read(s), nil
	}
	l.told.lookUp = func(ctx context.Context) (setup, error) {
		if t.ask == nil {
			return setup{}, nil
		}
		return t.ask(s, ctx)
	}
	l.further.lookUp = func(ctx context.Context) ([]string, error) {
		known := merged(l.given.get(ctx), l.told.get(ctx))
		if t.probe != nil {
			known = merged(known, t.probe(s, ctx))
		}
		linked, err := s.linkedFrom(ctx, known.Pages)
		return slices.Concat(known.URLs, known.Pages, linked), err
	}
	return l
}

// setup returns that of all tools. It waits for those that are needed from the start, until ctx ends.
func (s *Set) setup(ctx context.Context) setup {
	s.Warm()
	var all []setup
	for _, l := range s.learners {
		if l.marks == "" {
			l.told.get(ctx)
		}
		all = append(all, l.given.get(context.Background()), l.told.peek())
	}
	return merged(all...)
}

// atOnce returns a context in which a method waits for no tool.
func atOnce() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// How far [Set.Survey] looks.
const (
	surveyDepth   = 3
	surveyEntries = 5000
)

// Need begins to learn the tools that a command names or that dir's own files call for, and
// waits for the former. They would go past the user's mirror, or give up on a held download.
func (s *Set) Need(ctx context.Context, argv []string, dir string) {
	for mark := range s.marked {
		if exists(dir, mark) {
			s.needFor(mark)
		}
	}
	words := namesIn(argv)
	for _, l := range s.learners {
		if slices.ContainsFunc(strings.Fields(l.words), func(word string) bool { return slices.Contains(words, word) }) {
			l.needed.Store(true)
			l.told.get(ctx)
			if l.probe != nil {
				l.further.get(ctx)
			}
		}
	}
}

// lookers take a tool's name as an argument, and do not run it.
var lookers = strings.Fields("which whereis type ls cat head tail wc grep egrep rg sed git echo printf cd mkdir rm cp mv")

// namesIn returns the words of a command that may be programs which it runs.
func namesIn(argv []string) (names []string) {
	script := strings.ReplaceAll(strings.Join(argv, "\n"), "command -v", "which")
	for _, part := range strings.FieldsFunc(script, func(r rune) bool { return strings.ContainsRune("\n;&|()`", r) }) {
		words := strings.FieldsFunc(part, func(r rune) bool { return strings.ContainsRune(" \t'\"", r) })
		for _, word := range words {
			if !slices.Contains(lookers, words[0]) && !strings.Contains(word, "://") {
				names = append(names, word[strings.LastIndex(word, "/")+1:])
			}
		}
	}
	return names
}

// Survey finds the tools that a workspace calls for, once for each workspace. It goes
// by the names of files alone, so a repository has no say in what is learned.
func (s *Set) Survey(dir string) {
	once, _ := s.surveyed.LoadOrStore(dir, new(sync.Once))
	once.(*sync.Once).Do(func() {
		seen := 0
		_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if seen++; err != nil || name == "." {
				return nil // what cannot be listed cannot be built
			}
			base := entry.Name()
			s.needFor(base)
			if entry.IsDir() && (seen > surveyEntries || strings.Count(name, "/")+1 >= surveyDepth || base[0] == '.' || base == "node_modules") {
				return fs.SkipDir
			}
			return nil
		})
	})
}

func (s *Set) needFor(file string) {
	for _, l := range s.marked[file] {
		l.needed.Store(true)
	}
}
