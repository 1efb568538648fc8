package modeltest

import (
	"hash/crc32"
	"math"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// Dimensions is the length of the server's vectors.
const Dimensions = 64

// Vector is the server's embedding of text: a unit vector of its hashed words,
// so texts that share words lie close.
func Vector(text string) []float32 {
	vector := make([]float32, Dimensions)
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(words) == 0 {
		words = []string{""}
	}
	for _, word := range words {
		vector[crc32.ChecksumIEEE([]byte(word))%Dimensions]++
	}
	var squares float64
	for _, x := range vector {
		squares += float64(x * x)
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

func embed(w http.ResponseWriter, body object) *refusal {
	inputs := list(body["input"])
	if is[string](body["input"]) {
		inputs = []any{body["input"]}
	}
	if len(inputs) == 0 || len(inputs) > 2048 {
		return invalid("'$.input' is invalid: it needs 1 to 2048 items.")
	}
	var data []any
	total := 0
	// Only the index says which vector is whose.
	for i, input := range slices.Backward(inputs) {
		size := tokens(str(input))
		if size == 0 {
			return invalid("'$.input' is invalid: input cannot be an empty string.")
		}
		if size > 8192 {
			return invalid("This model's maximum context length is 8192 tokens, however you requested %d tokens.", size)
		}
		total += size
		data = append(data, object{"object": "embedding", "index": i, "embedding": Vector(str(input))})
	}
	usage := object{"prompt_tokens": total, "total_tokens": total}
	writeJSON(w, http.StatusOK, object{"object": "list", "model": body["model"], "data": data, "usage": usage})
	return nil
}
