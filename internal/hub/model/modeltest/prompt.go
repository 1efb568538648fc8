package modeltest

import (
	"slices"
	"sync"

	"earshot/internal/hub/model"
)

const (
	// minCached is the shortest prefix that is cached, in tokens.
	minCached = 512
	// lookBack is how many blocks before a cache marker an entry is sought.
	lookBack = 20
)

// A prompt is a Request as it is being read, with each of its prefixes.
type prompt struct {
	Request
	prefixes []prefix
	// open holds the IDs of calls that have no result yet.
	open []string
	// sides has the longer side of each picture.
	sides []int
	// needsMarkers says that it is cached only up to a marker.
	needsMarkers bool
}

type prefix struct {
	hash   string
	tokens int
	marked bool
}

func tokens(text string) int { return (len(text) + 3) / 4 }

// extend adds one block to the prompt.
func (p *prompt) extend(block string, marked bool) {
	before := p.Format + p.Model
	if len(p.prefixes) > 0 {
		before = p.prefixes[len(p.prefixes)-1].hash
	}
	p.Tokens += tokens(block)
	p.prefixes = append(p.prefixes, prefix{digest(before, block), p.Tokens, marked})
}

// turn returns the newest turn, after starting one if the role has changed.
func (p *prompt) turn(role model.Role) *model.Message {
	if len(p.Messages) == 0 || p.Last().Role != role {
		p.Messages = append(p.Messages, model.Message{Role: role})
	}
	return &p.Messages[len(p.Messages)-1]
}

func (p *prompt) say(role model.Role, text string) {
	turn := p.turn(role)
	if turn.Text != "" && text != "" {
		turn.Text += "\n"
	}
	turn.Text += text
}

func (p *prompt) call(id, name, arguments string) {
	turn := p.turn(model.Assistant)
	turn.Calls = append(turn.Calls, model.ToolCall{ID: id, Name: name, Arguments: arguments})
	p.open = append(p.open, id)
}

// result adds a result, and reports whether its call was waiting.
func (p *prompt) result(result model.ToolResult) bool {
	i := slices.Index(p.open, result.CallID)
	if i < 0 {
		return false
	}
	p.open = slices.Delete(p.open, i, i+1)
	turn := p.turn(model.User)
	turn.Results = append(turn.Results, result)
	return true
}

// tool checks and adds a tool's definition.
func (p *prompt) tool(definition object, schemaField string, maxName int) *refusal {
	name := str(definition["name"])
	switch {
	case !identifier(name, maxName):
		return invalid("tools.%d.name: String should match pattern '^[a-zA-Z0-9_-]{1,%d}$'", len(p.Tools), maxName)
	case p.HasTool(name):
		return invalid("tools: Tool names must be unique.")
	case obj(definition[schemaField])["type"] != "object":
		return invalid("tools.%d.%s.type: Input should be 'object'", len(p.Tools), schemaField)
	}
	schema := []byte(canonical(definition[schemaField]))
	p.Tools = append(p.Tools, model.Tool{Name: name, Description: str(definition["description"]), Schema: schema})
	return nil
}

// A cache holds the prefixes of answered prompts. Claude caches
// only at markers; the others cache every prefix, free of charge.
type cache struct{ entries sync.Map }

func (c *cache) lookUp(p *prompt) model.Usage {
	usage := model.Usage{Prompt: p.Tokens}
	marker := len(p.prefixes) + lookBack
	for i, each := range slices.Backward(p.prefixes) {
		if each.marked {
			marker = i
			if each.tokens >= minCached {
				usage.CacheWrite = max(usage.CacheWrite, each.tokens)
			}
		}
		if _, ok := c.entries.Load(each.hash); ok && (!p.needsMarkers || marker-i <= lookBack) {
			usage.CacheRead = each.tokens
			break
		}
	}
	usage.CacheWrite = max(usage.CacheWrite-usage.CacheRead, 0)
	return usage
}

func (c *cache) store(p *prompt) {
	for _, each := range p.prefixes {
		if each.tokens >= minCached && (each.marked || !p.needsMarkers) {
			c.entries.Store(each.hash, nil)
		}
	}
}
