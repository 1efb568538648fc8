package notes

import "testing"

func TestALessonIsKnownOnlyIfItAddsNothing(t *testing.T) {
	const known = "The tests need `APP_ENV=test`."
	for text, want := range map[string]bool{
		"the tests need APP_ENV=test":                     true,
		"Tests require APP_ENV=test to be set.":           true,
		"Run the tests with APP_ENV=test, or they fail.":  true,
		"The tests need APP_ENV=ci.":                      false,
		"The linter needs APP_ENV=test.":                  false,
		"The tests don't need APP_ENV=test.":              false,
		"The tests need APP_ENV=test and a Redis server.": false,
	} {
		if got := gistOf(text).within(gistOf(known)); got != want {
			t.Errorf("%q: %t, want %t", text, got, want)
		}
	}
	if gistOf("Run ./gen.sh before ./build.sh").within(gistOf("Run ./build.sh before ./gen.sh")) {
		t.Error("the order of commands does not count")
	}
}
