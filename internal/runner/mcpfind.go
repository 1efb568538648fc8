package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/record"
	"earshot/internal/runner/mcpclient"
)

const (
	// describedTools is how many matches are given with their schemas.
	describedTools = 5
	maxQueryWords  = 20
	maxToolLine    = 120
)

// describeTools gives the best matches in full, and the others on a line each.
// It leaves out the tools that are denied.
func describeTools(tools []mcpclient.Tool, server config.MCPServer, query string) string {
	tools = slices.DeleteFunc(tools, func(tool mcpclient.Tool) bool { return server.Permission(tool.Name) == config.Denied })
	found := matching(tools, query)
	heading, described := fmt.Sprintf("%d of %d tools match.", len(found), len(tools)), describedTools
	if len(found) == 0 {
		if found, heading = tools, fmt.Sprintf("The server has %d tools.", len(tools)); len(tools) > describedTools {
			described = 0
		}
	}
	if len(found) > described {
		heading += " Give a name as the query to see that tool's arguments."
	}
	lines := []string{heading}
	for i, tool := range found {
		name := oneLineJSON(tool.Name)
		if server.Permission(tool.Name) == config.Asked {
			name += " (needs approval)"
		}
		if i < described {
			lines = append(lines, fmt.Sprintf("%s: %s\n  arguments: %s", name, strings.TrimSpace(tool.Description), oneLineJSON(tool.InputSchema)))
		} else {
			lines = append(lines, name+": "+firstWords(tool.Description))
		}
	}
	return strings.Join(lines, "\n")
}

func oneLineJSON(value any) string {
	encoded, _ := json.Marshal(value) // It came as JSON.
	return string(encoded)
}

// firstWords cuts between words, since a secret that is cut in two would pass redaction.
func firstWords(text string) string {
	head := record.Head(text, maxToolLine)
	if head != text {
		head = head[:max(strings.LastIndexAny(head, " \n"), 0)] + " …"
	}
	return record.Line(head, 2*maxToolLine)
}

// matching returns the tool of that name, or else those with any of the words, best first.
func matching(tools []mcpclient.Tool, query string) (found []mcpclient.Tool) {
	words := strings.Fields(strings.ToLower(query))
	scores := map[string]int{}
	for _, tool := range tools {
		if tool.Name == query {
			return []mcpclient.Tool{tool}
		}
		name, description := strings.ToLower(tool.Name), strings.ToLower(tool.Description)
		for _, word := range words[:min(len(words), maxQueryWords)] {
			if strings.Contains(name, word) {
				scores[tool.Name] += 3
			} else if strings.Contains(description, word) {
				scores[tool.Name]++
			}
		}
		if scores[tool.Name] > 0 {
			found = append(found, tool)
		}
	}
	slices.SortStableFunc(found, func(a, b mcpclient.Tool) int { return cmp.Compare(scores[b.Name], scores[a.Name]) })
	return found
}
