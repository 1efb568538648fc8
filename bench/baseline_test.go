package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
)

const (
	baselineToolOutput = 30000
	baselineCompactAt  = 160000
	summaryTokens      = 2000
)

// A baseline is one conversation on the Worker's model that blocks on its tools.
// To be fair to it: it has the same prompt, tools and cache; it answers all the
// messages that have piled up in one call; a green build costs it no call; it
// needs no call to wait for a job; and its summaries lose nothing.
type baseline struct {
	*biller
	day          *day
	preamble     []part
	conversation []part
	now          time.Duration
}

func runBaseline(d *day, preamble []part) *biller {
	b := &baseline{biller: newBiller(), day: d, preamble: preamble, conversation: slices.Clone(preamble)}
	for waiting := d.messages; len(waiting) > 0; {
		b.now = max(b.now, waiting[0].at)
		var answers []string
		var work []message
		for ; len(waiting) > 0 && waiting[0].at <= b.now; waiting = waiting[1:] {
			m := waiting[0]
			b.conversation = append(b.conversation, partOf(m.thread+": "+m.text))
			if m.plan != nil {
				work = append(work, m)
			} else if !m.green {
				answers = append(answers, m.answer)
			}
		}
		if len(answers) > 0 {
			b.call(modeltest.Reply{Text: strings.Join(answers, "\n\n")})
		}
		for _, m := range work {
			b.carryOut(m)
		}
	}
	return b.biller
}

func (b *baseline) carryOut(m message) {
	for _, a := range m.plan {
		switch a.kind {
		case "log":
			b.use(rig.Call("shell", rig.Args{"command": "fetch the log"}), m.log)
		case "read":
			b.use(rig.Call("read_file", rig.Args{"path": a.subject}), numbered(b.day.files[a.subject]))
		case "edit":
			b.use(editCall(a), "Wrote it.")
		case "test":
			b.use(rig.Call("shell", rig.Args{"command": "go test -v ./..."}), b.day.logs[a.subject])
			b.now += testRun
		case "report":
			b.call(modeltest.Reply{Text: a.subject})
		}
	}
}

func editCall(a action) modeltest.Reply {
	return rig.Call("write_file", rig.Args{"path": "shop/change.go", "content": a.subject})
}

func numbered(file string) string {
	lines := strings.Split(file, "\n")
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%d\t%s", i+1, line)
	}
	return strings.Join(lines, "\n")
}

func (b *baseline) use(call modeltest.Reply, output string) {
	b.call(call)
	b.conversation = append(b.conversation, partOf(output[max(len(output)-baselineToolOutput, 0):]))
}

func (b *baseline) call(reply modeltest.Reply) {
	size := 0
	for _, p := range b.conversation {
		size += p.tokens
	}
	if size > baselineCompactAt {
		summary := partOf(fmt.Sprint("the summary at ", b.now))
		summary.tokens = summaryTokens
		b.answer(summary)
		b.conversation = append(slices.Clone(b.preamble), summary)
	}
	b.answer(replyPart(reply))
}

func (b *baseline) answer(said part) {
	_, latency := b.bill(workerModel, b.now, b.conversation, said.tokens)
	b.now, b.conversation = b.now+latency, append(b.conversation, said)
}
