package wire_test

import (
	"slices"
	"strings"
	"testing"

	"earshot/internal/link/wire"
)

func TestPortsHasThatOfEveryHub(t *testing.T) {
	for hubs, want := range map[string][]int{
		"http://127.0.0.1:7411":               {7411},
		"http://127.0.0.1:7411/":              {7411},
		"https://hub.example.com:8443/a:1/b":  {8443},
		"http://[::1]:7411/":                  {7411},
		"http://[::1]":                        {80},
		"ws://localhost/":                     {80},
		"HTTPS://hub.example.com":             {443},
		"wss://hub.example.com/earshot":       {443},
		"http://a:7411 http://b:7412/ ws://c": {7411, 7412, 80},
		"https://a https://b":                 {443},
		"":                                    nil,
		"127.0.0.1:7411":                      nil,
	} {
		if got := wire.Ports(strings.Split(hubs, " ")...); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", hubs, got, want)
		}
	}
}
