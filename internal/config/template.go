package config

import _ "embed"

// Template is a configuration that sets nothing. Its lines that start with "# "
// are examples that load once that is removed, and those with "##" are prose.
//
//go:embed template.toml
var Template string
