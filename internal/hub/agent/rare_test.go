package agent

import (
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/model"
)

func TestASmallBudgetOnlyNamesItsLargestTools(t *testing.T) {
	tool := func(name string, words int) Tool {
		return Tool{Tool: model.Tool{Name: name, Description: strings.Repeat("word ", words), Schema: []byte("{}")}}
	}
	tools := []Tool{tool("kept", 1000), tool("small", 100), tool("large", 900)}
	for budget, want := range map[int][]string{16000: {"kept", "small", "large"}, 3300: {"kept", "small", "use_tool"}, 100: {"kept", "use_tool"}} {
		var offered []string
		for _, tool := range (Brief{Budget: budget, Tools: tools}).Fitted("kept").opens().Tools {
			offered = append(offered, tool.Name)
		}
		if !slices.Equal(offered, want) {
			t.Errorf("%d tokens are offered %v, want %v", budget, offered, want)
		}
	}
}
