package redact_test

import (
	"slices"
	"strings"
	"testing"

	"earshot/internal/redact"
)

func TestSecretName(t *testing.T) {
	for want, names := range map[bool]string{
		true: `PGPASSWORD SMTP_PASS MYSQL_PWD db.password clientSecret _authToken api-key SECRET_KEY_BASE passphrase --token
			APIKey apikey STRIPE_KEY GITHUB_PAT SSHPASS DB_PASSWORD_PROD API_KEY_2 client-key-data _auth AccountKey SENTRY_DSN`,
		false: `PWD OLDPWD PUBLIC_KEY CACHE_KEY TOKEN_URL PASSWORD_FILE max_tokens bypass compass monkey nextPageToken
			SSH_AUTH_SOCK AWS_ACCESS_KEY_ID secretName passwordless PASSWORD_MIN_LENGTH render_pass _ 12`,
	} {
		for name := range strings.FieldsSeq(names) {
			if redact.SecretName(name) != want {
				t.Errorf("SecretName(%q) = %v", name, !want)
			}
		}
	}
}

func TestValuesAreWholeAndComeOnce(t *testing.T) {
	key, long := "ghp_"+madeUp(1, 36), madeUp(2, 900)
	got := redact.Values([]byte("HOST=localhost\nurl = postgres://app:hunter2@db\nA_TOKEN=" + long + "\n" + key + " " + key))
	want := []redact.Secret{{Name: "URL password", Value: "hunter2"}, {Name: "assigned secret", Value: long}, {Name: "GitHub token", Value: key}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
