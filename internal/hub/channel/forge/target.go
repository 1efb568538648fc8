package forge

import (
	"strings"

	"earshot/internal/config"
	"earshot/internal/record"
)

// Target makes a place of an issue or a pull request, such as "acme/app#12".
func Target(source, item string) config.Target {
	return config.Target{To: record.Address{To: item}, Name: item, Key: source + ":" + strings.ToLower(item), Public: true}
}
