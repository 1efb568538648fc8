package mail

import "testing"

func TestOnlyLoopbackMailServersGoWithoutTLS(t *testing.T) {
	for url, want := range map[string]server{
		"smtps://mail.example":       {Host: "mail.example", Port: "465", TLS: true},
		"smtp://mail.example":        {Host: "mail.example", Port: "587", StartTLS: true},
		"smtp://localhost.example:2": {Host: "localhost.example", Port: "2", StartTLS: true},
		"smtp://[::1]:1025":          {Host: "::1", Port: "1025"},
	} {
		if got, err := parseServer("smtp", url); err != nil || got != want {
			t.Errorf("%s gave %+v, %v", url, got, err)
		}
	}
}
