package config_test

import (
	"slices"
	"strings"
	"testing"

	"earshot/internal/app"
)

func TestARunnersOwnHostsArePublicAndSpeltOneWay(t *testing.T) {
	got := parsed(t, `runner.hosts = ["Docs.Example.com.", "example.com:8443"]`).Runner.Hosts
	if !slices.Equal(got, []string{"docs.example.com:443", "example.com:8443"}) {
		t.Errorf("got %q", got)
	}
	for _, host := range []string{"", "localhost:8080", "10.0.0.1", "*.example.com", "https://example.com", "example.com/docs", "me@example.com"} {
		if _, err := app.Schema().Parse("config.toml", []byte(`runner.hosts = ["`+host+`"]`)); err == nil || !strings.Contains(err.Error(), "use a public host") {
			t.Errorf("%q gave %v", host, err)
		}
	}
}
