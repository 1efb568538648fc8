package runner_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"earshot/internal/link"
)

// A story is random rounds of work on one pull request, by people whose changes never conflict.
type story struct {
	pushRig
	random *rand.Rand
	// wanted has the changes that the pull request must have.
	wanted []string
	count  int
}

func (s *story) name(kind string) string {
	s.count++
	return fmt.Sprint(kind, s.count)
}

// change commits a new file, and its name on a line of its own in one that everybody edits.
func (s *story) change(kind string) string {
	name := s.name(kind)
	if kind == "work" || kind == "person" {
		s.wanted = append(s.wanted, name)
	}
	return replace(fmt.Sprint(4*s.count), name, "long.txt") + "git add long.txt; " + commit(name)
}

func (s *story) pick(who string, moves map[string]func(), order ...string) {
	name := order[s.random.IntN(len(order))]
	s.t.Log(who, name)
	moves[name]()
}

func (s *story) othersMove() {
	apply := func(commit bool) bool {
		_, err := s.applyAs(link.ApplyRequest{Commit: commit})
		return err == nil
	}
	s.pick("someone", map[string]func(){
		"commits":    func() { s.user(s.change("PRIVATE")) },
		"pushes":     func() { s.colleague(s.change("theirs") + "git push -q") },
		"pulls":      func() { s.user("git pull -q --rebase origin main") },
		"commits it": func() { apply(true) },
		"applies": func() {
			if apply(false) {
				s.user("git add -- '*.txt'; " + s.change("PRIVATE"))
			}
		},
		"adds": func() { s.user("git switch -q " + ownBranch + "; " + s.change("person") + "git switch -q main") },
		"suggests": func() {
			if s.there("branch --list "+ownBranch) != "" {
				s.colleague("git switch -q " + ownBranch + "; " + s.change("person") + "git push -q")
			}
		},
	}, "commits", "pushes", "pulls", "commits it", "applies", "adds", "suggests")
}

func (s *story) workerMoves() {
	line := []string{"main", "origin/main"}[s.random.IntN(2)]
	run := func(script string) func() { return func() { s.worker(script) } }
	s.pick("with "+line+", the Worker", map[string]func(){
		"stays":    func() {},
		"rebases":  run("git rebase -q " + line + " >/dev/null 2>&1"),
		"merges":   run("git merge -q --no-edit " + line),
		"squashes": run("git reset -q --soft $(git merge-base HEAD " + line + "); git commit -q --allow-empty -m " + s.name("all")),
	}, "stays", "rebases", "merges", "squashes")
}

func (s *story) checkPullRequest() {
	merged := "diff main $(git merge-tree --write-tree main " + ownBranch + ") "
	equal(s.t, s.there(merged+"-- long.txt | sed -n 's/^+\\([^+]\\)/\\1/p' | xargs"), strings.Join(s.wanted, " "))
	equal(s.t, len(strings.Fields(s.there(merged+"--name-only"))), len(s.wanted)+1)
}

// The usual seeds give tangled histories. EARSHOT_STORIES sets a number of others to try.
func TestAPullRequestHasAllOfTheWorkAndNothingPrivate(t *testing.T) {
	seeds := []uint64{15, 41, 58, 116}
	more, _ := strconv.ParseUint(os.Getenv("EARSHOT_STORIES"), 10, 64)
	for seed := range more {
		seeds = append(seeds, 200+seed)
	}
	for _, seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &story{random: rand.New(rand.NewPCG(seed, 0))}
			s.pushRig = newPushRig(t, longFile+[]string{"", commit("PRIVATE")}[seed%2]+[]string{"", "echo PRIVATE >draft"}[seed/2%2], "")
			s.worker(s.change("work"))
			s.deliver()
			for round := range 4 {
				s.othersMove()
				s.othersMove()
				news := s.sync(link.From{})
				t.Log(news)
				if _, mend, found := strings.Cut(news, "run `"); found {
					s.worker(strings.Split(mend, "`")[0] + " --quiet")
				}
				s.workerMoves()
				s.worker(s.change("work"))
				branch := s.deliver()
				t.Log(branch.Name, branch.Notice)
				if s.random.IntN(2) == 0 && round < 3 {
					continue
				}
				t.Log("it publishes")
				s.mustPush(ownBranch)
				lacks(t, s.there("cat-file --batch-all-objects --batch"), "PRIVATE")
				s.checkPullRequest()
			}
		})
	}
}
