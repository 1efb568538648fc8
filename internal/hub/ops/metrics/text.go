package metrics

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ContentType is that of Prometheus's text format.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// A series has the values of one metric, by their [labels].
type series map[string]float64

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// labels takes names and values in turn.
func labels(pairs ...string) string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		parts = append(parts, pair[0]+`="`+escaper.Replace(pair[1])+`"`)
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// write prints one metric. By Prometheus's custom, a counter's name ends in _total.
func write(w io.Writer, name, help string, values series) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(w, "# HELP earshot_%s %s\n# TYPE earshot_%[1]s %[3]s\n", name, help, kind)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(w, "earshot_%s%s %s\n", name, key, strconv.FormatFloat(values[key], 'f', -1, 64))
	}
}
