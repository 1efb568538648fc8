package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The make-up of a team's day.
const (
	dayLength   = 10 * time.Hour
	dayMessages = 300
	requests    = 20 // half asked for by a person, half failed CI
	followUps   = 3  // on each request's Thread: a question, a change, a question
	greenBuilds = 90

	testRun   = 6 * time.Minute
	repoFiles = 24
)

// A message is one event of the day.
type message struct {
	at           time.Duration
	thread, text string
	// log is attached to a failed build. A green one needs no answer.
	log   string
	green bool
	// plan is the work that it asks for. Without one, it is answered with answer.
	plan   []action
	answer string
}

// An action is one step of a plan. Every arm takes the same ones.
type action struct {
	kind string // log, read, edit, test or report
	// subject is the file, the log's name or the report's words.
	subject string
}

// A day is seeded traffic, and the repository and logs that go with it.
type day struct {
	*rand.Rand
	messages    []message
	files, logs map[string]string
}

func newDay(seed uint64) *day {
	d := &day{Rand: rand.New(rand.NewPCG(seed, seed)), files: map[string]string{}, logs: map[string]string{}}
	for i := range repoFiles {
		d.files[fmt.Sprintf("shop/part%d.go", i)] = d.source(3000 + d.IntN(7000))
	}
	for i := range requests {
		d.addWork(i)
	}
	for len(d.messages) < dayMessages {
		m := message{at: d.moment(dayLength), thread: "chat", text: d.sentence(8, 50) + "?", answer: d.sentence(15, 70)}
		if len(d.messages) >= dayMessages-greenBuilds {
			m = message{at: m.at, thread: "ci", green: true, text: fmt.Sprintf("Build %d of main passed: %s", d.IntN(9000), d.sentence(3, 9))}
		}
		d.messages = append(d.messages, m)
	}
	slices.SortFunc(d.messages, func(a, b message) int { return cmp.Compare(a.at, b.at) })
	for i := range d.messages {
		d.messages[i].text = fmt.Sprintf("[m%d] %s", i, d.messages[i].text)
	}
	return d
}

func (d *day) addWork(n int) {
	first := message{at: d.moment(dayLength - 2*time.Hour), thread: fmt.Sprint("task-", n), text: "Please fix this: " + d.sentence(15, 60)}
	first.plan = []action{d.read(), d.read(), d.test(true), d.read(), d.read(), d.edit(), d.edit(), d.test(false), d.report()}
	if n%2 == 1 {
		first.text, first.log = "CI failed: "+d.sentence(5, 12), d.log(true)
		first.plan = append([]action{{"log", ""}}, first.plan...)
	}
	d.messages = append(d.messages, first)
	at := first.at + 2*testRun
	for i := range followUps {
		at += 2*time.Minute + d.moment(25*time.Minute)
		m := message{at: at, thread: first.thread, text: d.sentence(8, 40), plan: []action{d.report()}}
		if i == 1 {
			m.plan = []action{d.read(), d.edit(), d.test(false), d.report()}
		}
		d.messages = append(d.messages, m)
	}
}

func (d *day) moment(within time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(within)))
}

func (d *day) read() action   { return action{"read", fmt.Sprintf("shop/part%d.go", d.IntN(repoFiles))} }
func (d *day) edit() action   { return action{"edit", d.source(600)} }
func (d *day) report() action { return action{"report", d.sentence(40, 120)} }

func (d *day) test(fails bool) action {
	name := fmt.Sprint("run", len(d.logs))
	d.logs[name] = d.log(fails)
	return action{"test", name}
}

var vocabulary = strings.Fields(`the a of to when after before because should does not payment refund invoice customer order cart
	client retry timeout queue worker cache token session deploy staging release branch build migration index query
	latency error limit webhook total tax currency rounding account report export import schedule is was fails works`)

func (d *day) word() string { return vocabulary[d.IntN(len(vocabulary))] }

func (d *day) sentence(shortest, longest int) string {
	words := make([]string, shortest+d.IntN(longest-shortest))
	for i := range words {
		words[i] = d.word()
	}
	return strings.Join(words, " ")
}

func (d *day) name() string {
	word := d.word()
	return strings.ToUpper(word[:1]) + word[1:] + fmt.Sprint(d.IntN(100))
}

func (d *day) source(size int) string {
	text := "package shop\n"
	for len(text) < size {
		text += fmt.Sprintf("\n// %s\nfunc %s(ctx context.Context, id string) (int, error) {\n\tvalue, err := store.%s(ctx, id)\n"+
			"\tif err != nil {\n\t\treturn 0, fmt.Errorf(\"%s: %%w\", err)\n\t}\n\treturn value * %d, nil\n}\n",
			d.sentence(5, 12), d.name(), d.name(), d.sentence(2, 4), d.IntN(100))
	}
	return text
}

// log is the verbose output of a test run, of 10 to 640 kB.
func (d *day) log(fails bool) string {
	var text strings.Builder
	size := 10000 << d.IntN(7)
	for text.Len() < size {
		name := "Test" + d.name() + d.name()
		fmt.Fprintf(&text, "=== RUN   %s\n--- PASS: %s (0.%02ds)\n", name, name, d.IntN(100))
	}
	if !fails {
		return text.String() + "PASS\nok  \tshop\t358.204s\n"
	}
	for range 3 {
		name := "Test" + d.name()
		fmt.Fprintf(&text, "=== RUN   %s\n    shop_test.go:%d: %s: got %d, want %d\n--- FAIL: %s (0.31s)\n", name, d.IntN(900), d.sentence(4, 9), d.IntN(500), d.IntN(500), name)
	}
	return text.String() + "FAIL\nFAIL\tshop\t361.877s\n"
}

func failed(log string) bool { return strings.Contains(log, "--- FAIL") }
