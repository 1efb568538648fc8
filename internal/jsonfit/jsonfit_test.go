package jsonfit

import "testing"

const schema = `{"type": "object", "$defs": {"node": {"properties": {"n": {"type": "integer"}, "next": {"$ref": "#/$defs/node"}}},
	"loop": {"$ref": "#/$defs/loop"}}, "properties": {
	"int": {"type": "integer"}, "num": {"type": "number"}, "bool": {"type": "boolean"}, "text": {"type": "string"}, "any": {},
	"maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "either": {"type": ["string", "integer"]}, "level": {"enum": [1, 2]},
	"texts": {"type": "array", "items": {"type": "string"}}, "node": {"$ref": "#/$defs/node"}, "loop": {"$ref": "#/$defs/loop"},
	"rows": {"type": "array", "items": {"type": "object", "additionalProperties": {"type": "boolean"}}},
	"pair": {"type": "array", "prefixItems": [{"type": "string"}, {"type": "number"}]}}}`

func TestValuesAreGivenTheTypeThatTheSchemaAsksFor(t *testing.T) {
	for given, want := range map[string]string{
		`{"int": " 5 ", "num": "-1.5e3", "bool": "False"}`:     `{"bool":false,"int":5,"num":-1.5e3}`,
		`{"int": "5.0", "level": "2", "text": -7}`:             `{"int":5,"level":2,"text":"-7"}`,
		`{"int": "9007199254740993", "text": "<a>"}`:           `{"int":9007199254740993,"text":"<a>"}`,
		`{"maybe": "null", "int": "null", "texts": "None"}`:    `{"maybe":null}`,
		`{"node": "{\"n\": \"1\", \"next\": {\"n\": \"2\"}}"}`: `{"node":{"n":1,"next":{"n":2}}}`,
		`{"rows": ["{\"a\": \"true\"}"], "pair": ["1", "1"]}`:  `{"pair":["1",1],"rows":[{"a":true}]}`,
		`{"rows": {"a": true}, "texts": "12"}`:                 `{"rows":[{"a":true}],"texts":["12"]}`,
		`"{\"texts\": \"[\\\"a\\\"]\"}"`:                       `{"texts":["a"]}`,
	} {
		if got := Fit([]byte(schema), []byte(given)); string(got) != want {
			t.Errorf("%s gave %s, want %s", given, got, want)
		}
	}
}

func TestAnythingElseIsLeftAsItIs(t *testing.T) {
	for _, given := range []string{
		`{"text": "5", "either": "5", "any": "5", "unknown": "null", "loop": "5", "texts": ["true", "null", "{}"]}`,
		`{"text": "null"}`, `{"text": "{\"a\": 1}"}`, `{"int": "five", "bool": "1", "num": "", "texts": ""}`, `{"int": "5.5"}`,
		`{"int": null}`, `{"int": "5"`, ``, `{"texts": "['a', 'b']"}`, `{"texts": "[\"a\", \"b\""}`,
	} {
		if got := Fit([]byte(schema), []byte(given)); string(got) != given {
			t.Errorf("%s became %s", given, got)
		}
	}
	if got := Fit(nil, []byte(`{"int": "5"}`)); string(got) != `{"int": "5"}` {
		t.Errorf("with no schema, it became %s", got)
	}
}
