package chat

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"earshot/internal/client"
	"earshot/internal/record"
)

// terminal is the screen for a person. Only the panel and the input are redrawn.
type terminal struct {
	chat    *Chat
	ctx     context.Context
	program *tea.Program

	// These belong to the program's goroutine.
	style   Style
	height  int
	panel   panel
	input   editor
	leaving bool

	mu sync.Mutex
	// asked has the approvals that are on the screen in full.
	asked []string
	// ids are the latest IDs in the history, for completion.
	ids []string
}

type (
	draftMsg string
	leaveMsg struct{}
)

const maxIDs = 200

func newTerminal(ctx context.Context, c *Chat) *terminal {
	t := &terminal{chat: c, ctx: ctx, style: StyleFor(c.Out)}
	t.program = tea.NewProgram(t, tea.WithInput(c.In), tea.WithOutput(c.Out), tea.WithoutSignalHandler())
	return t
}

func (t *terminal) run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { t.program.Send(leaveMsg{}) })()
	_, err := t.program.Run()
	return err
}

func (t *terminal) print(render func(Style) string) {
	plain := render(Style{})
	t.mu.Lock()
	t.ids = append(t.ids, record.IDsIn(plain)...)
	t.ids = t.ids[max(len(t.ids)-maxIDs, 0):]
	t.mu.Unlock()
	t.program.Println(render(StyleFor(t.chat.Out)))
}

func (t *terminal) show(b panel)      { t.program.Send(b) }
func (t *terminal) draft(text string) { t.program.Send(draftMsg(text)) }

func (t *terminal) approvals() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.asked
}

func (t *terminal) Init() tea.Cmd { return nil }

func (t *terminal) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		t.style.Width, t.height = msg.Width, msg.Height
	case panel:
		t.panel = msg
	case draftMsg:
		t.input.set(string(msg))
	case leaveMsg:
		t.leaving = true
		return t, tea.Quit
	case tea.PasteMsg:
		if t.chat.Guide == nil {
			t.input.insert(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(msg.Content))
		}
	case tea.KeyPressMsg:
		return t, t.press(msg)
	}
	return t, nil
}

func leave() tea.Msg { return leaveMsg{} }

func (t *terminal) press(key tea.KeyPressMsg) tea.Cmd {
	empty, guided := len(t.input.text) == 0, t.chat.Guide != nil
	switch name := key.String(); {
	case name == "ctrl+c" && (empty || guided), name == "ctrl+d" && empty:
		return leave
	case guided:
	case name == "ctrl+c":
		t.input.take()
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+l":
		return tea.ClearScreen
	case name == "tab":
		t.input.complete(t.completions())
	case name == "enter":
		return t.submit(t.input.take())
	case !t.input.press(name):
		t.input.insert(key.Text)
	}
	return nil
}

// submit queues a message here, which keeps messages in order, and runs a
// command beside the program, which keeps the input free.
func (t *terminal) submit(line string) tea.Cmd {
	if _, _, isCommand := parseCommand(line); !isCommand {
		t.chat.Enter(t.ctx, line)
		return nil
	}
	return func() tea.Msg {
		if t.chat.Enter(t.ctx, line) {
			return leave()
		}
		return nil
	}
}

func (t *terminal) completions() []string {
	words := slices.Concat(t.approvals(), commandNames, t.chat.knownCustom())
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.panel.Workers {
		words = append(words, w.ID)
	}
	for _, job := range t.panel.Jobs {
		words = append(words, job.ID)
	}
	return append(words, t.ids...)
}

func (t *terminal) View() tea.View {
	if t.leaving {
		return tea.NewView("")
	}
	// A terminal that gives no size is taken for the smallest usual one.
	style, height := Style{t.style.Color, cmp.Or(t.style.Width, 80)}, cmp.Or(t.height, 24)
	rows := []string{""}
	live, asked := t.panel.rows(style, max(height/2-2, 1), time.Now())
	t.mu.Lock()
	t.asked = asked
	t.mu.Unlock()
	if len(live) > 0 {
		rows = slices.Concat(rows, live, []string{""})
	}
	const prompt = "> "
	typed, x, y := t.input.rows(max(style.Width-len(prompt)-1, 2), max(height/3, 1))
	if len(t.input.text) == 0 {
		typed[0] = style.paint(dim, t.hint())
	}
	cursor := tea.NewCursor(len(prompt)+x, len(rows)+y)
	margin := style.paint(bold+";"+cyan, prompt)
	for _, row := range typed {
		rows, margin = append(rows, style.cut(margin+row)), indent
	}
	view := tea.NewView(strings.Join(rows, "\n"))
	view.Cursor = cursor
	return view
}

func (t *terminal) hint() string {
	switch {
	case t.chat.Guide != nil:
		return "The demo types here; Ctrl-C ends it"
	case t.chat.Thread != client.GeneralThread:
		return "Write in " + record.Line(t.chat.Thread, 40) + ", or /help"
	}
	return "Ask for anything, or /help"
}
