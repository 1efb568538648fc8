package search

import (
	"slices"
	"testing"
)

func FuzzATextIsFoundByItself(f *testing.F) {
	for _, text := range []string{"Why is ErrConnReset retrying?", "CAFE\u0301 max_idle HTTP2Server", "支払いがﾀｲﾑｱｳﾄ 결제", "x\" NEAR(\xff"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		words, err := vocabularyOf(document{text: text})
		if err != nil {
			t.Fatal(err)
		}
		indexed, _ := words.terms(languagesOf(text, colleague))
		clauses, _ := clausesOf(text)
		for i, c := range clauses {
			if !c.holds(func(term string) bool { return slices.Contains(indexed, term) }) {
				t.Errorf("clause %d asks for a term that the text does not give", i)
			}
		}
	})
}
