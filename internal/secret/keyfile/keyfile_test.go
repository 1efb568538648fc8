package keyfile

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"earshot/internal/redact"
)

// These have no well-known shape, so only their place shows what they are.
var (
	key      = "q7Zx" + "41vKp9Lw2" + "Rj8Tb3Nc6Yd"
	password = "plum" + "-tree-" + "1987"
)

func texts(values []redact.Secret) (all []string) {
	for _, value := range values {
		all = append(all, value.Value)
	}
	return all
}

func TestValuesAreFoundInEachFormat(t *testing.T) {
	for name, text := range map[string]string{
		".env":                   "HOST=localhost\nSMTP_PASS='%s' # old\n",
		"web/.env.production":    "export DATABASE_URL=postgres://app:%s@db/app\n",
		".envrc":                 "# DB_PASSWORD=%s\n",
		".netrc":                 "machine example.com\n  login sam\n  password %s\n",
		".pgpass":                "db:6543:*:app:%s\n",
		".git-credentials":       "https://sam:%s@example.com\n",
		".npmrc":                 "//example.com/:_authToken=%s\n",
		".pypirc":                "[pypi]\nusername = sam\npassword = %s\n",
		".my.cnf":                "[client]\npassword=\"%s\"\n",
		".aws/credentials":       "[default]\naws_secret_access_key = %s\n",
		"credentials.json":       `{"db": {"user": "sam", "password": "%s"}}`,
		"prod.auto.tfvars":       "region = \"eu-west-1\"\ndb_password = \"%s\"\n",
		"terraform.tfstate":      `{"resources": [{"password": "%s"}]}`,
		"config/database.yml":    "production:\n  password: %s\n",
		"application.properties": "spring.datasource.password=%s\n",
		"settings.xml":           "<server><password>%s</password></server>",
		"secrets/db":             "%s\n",
		"api_key.txt":            "%s",
		"env.sh":                 "export PGPASSWORD=%s\n",
		"local_settings.py":      "DB_PASSWORD = \"%s\"\n",
		"secrets.h":              "#define WIFI_PASS \"%s\"\n",
		".env~":                  "API_KEY=%s\n",
		".pgpass.old":            "db:6543:*:app:%s\n",
		"example.com.env":        "PASSWORD=%s\n",
		".env.example":           "PASSWORD=%s\n",
		"inventory":              "web ansible_password=%s\n",
		"credentials.csv":        "User name,Password\nsam,%s\n",
		"secrets.json":           "// mine\n{\"db\": {\"pw\": \"%s\",}}",
		".git/config":            "[remote \"origin\"]\n\turl = https://sam:%s@example.com/a.git\n",
	} {
		for _, value := range []string{key, password} {
			plain := strings.ReplaceAll(text, "%s", value)
			for form, data := range map[string]string{"as it is": plain, "CRLF": strings.ReplaceAll(plain, "\n", "\r\n"), "BOM": "\uFEFF" + plain, "UTF-16": wide(plain)} {
				if got := texts(Values(name, []byte(data))); !slices.Equal(got, []string{value}) {
					t.Errorf("%s, %s: found %q, want %q", name, form, got, value)
				}
			}
		}
	}
}

func wide(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestAPasswordInsideAnEncodedLoginIsFound(t *testing.T) {
	login := base64.StdEncoding.EncodeToString([]byte("sam:" + password))
	got := texts(Values(".docker/config.json", []byte(`{"auths": {"example.com": {"auth": "`+login+`"}}}`)))
	if !slices.Contains(got, login) || !slices.Contains(got, password) {
		t.Errorf("found %q", got)
	}
}

func TestSettingsAreNoSecrets(t *testing.T) {
	env := "HOST=localhost\nNODE_ENV=development\nPORT=8080\nAPI_URL=https://api.example.com/v1\nDB_PASSWORD=postgres\nDB_NAME=shop_development\n" +
		"KEY_FILE=./keys/app.pem\nAPI_KEY=your-key-here\nTOKEN=${OTHER}\nMAIL=sam@example.com\nLOG_LEVEL=information\nREGION=ap-southeast-2\n" +
		"OPENAI_API_KEY=placeholder\nSESSION_KEY=session_id\nAUTH=kerberos\nUSE_CREDENTIALS=same-origin\nAPP_NAME=My little shop of 2024\n"
	if got := Values(".env", []byte(env)); len(got) > 0 {
		t.Errorf("found %q", got)
	}
}

func TestWhichFilesHoldSecrets(t *testing.T) {
	scrubber := redact.New(redact.Secret{Name: "SHOP_KEY", Value: key})
	pem := func(kind string) string {
		return "-----BEGIN " + kind + "-----\n" + strings.Repeat("TWFkZSB1cDEy", 5) + "\n-----END " + kind + "-----\n"
	}
	for _, c := range []struct {
		name, text string
		holds      bool
	}{
		{".env", "PORT=80", true},
		{"deploy/ID_ED25519", "", true},
		{"release.jks", "\x00\x01", true},
		{"notes", "the key is " + key, true},
		{"dump.bin", "\x00" + key, true},
		{"try.py", `client("gh` + `p_` + key + `x5Hs0Gm7Qe2V")`, true},
		{"server.pem", pem("PRIVATE " + "KEY"), true},
		{"settings.py", `PASSWORD = "` + key + `"`, true},
		{"config.yml", "password: swordfish", true},
		{"secrets.yml", "smtp_password: qwhz kdpe mvur tbxa\n", true},
		{"credentials.json", `{"smtp_password": "qwhz kdpe mvur tbxa"}`, true},
		{"passwords.txt", "the shop: sunshine", true},
		{".env.d.ts", "export {}", false},
		{"locales/de/passwords.json", `{"password": "Passwort"}`, false},
		{"secret-scan.yml", "uses: actions/checkout@" + strings.Repeat("8f4b7c", 3) + "d9e01a5723c6b48f90e1d2", false},
		{"password_reset_subject.txt", "Reset", false},
		{"log/test.log", `"authenticity_token": "` + password + `"`, false},
		{"secrets.yml", "password: $uperS3cret9", true},
		{"docs/secrets/README", "Overview", false},
		{"ca.pem", pem("CERTIFICATE"), false},
		{".env.example", "API_KEY=\nDB_PASSWORD=changeme", false},
		{".npmrc", "save-exact=true\n//example.com/:_authToken=${NPM_TOKEN}", false},
		{"dev.tfvars", `region = "eu-west-1"`, false},
		{"tokens.json", `{"color": {"primary": "#ff0000"}}`, false},
		{"locale/en.json", `{"password": "Enter your password"}`, false},
		{"credentials.py", "def password(): pass", false},
		{"auth_test.go", `password := "` + password + `"`, false},
	} {
		if got := Read(c.name, []byte(c.text), scrubber).Holds(); got != c.holds {
			t.Errorf("%s holds secrets: %v, want %v", c.name, got, c.holds)
		}
	}
}

func TestARemoteLosesOnlyItsLogin(t *testing.T) {
	got := Without(".git/config", []byte("url = https://sam:pw@example.com/a.git\n"), redact.New())
	if got != "url = https://example.com/a.git\n" {
		t.Errorf("got %q", got)
	}
}

func TestAWatchLearnsOfSavedAndNewFiles(t *testing.T) {
	dir, set := t.TempDir(), new(redact.Set)
	var watch Watch
	watch.Add(nil, []string{dir})
	watch.Follow(set, time.Now())
	for name, value := range map[string]string{".env": key, ".env.local": password} {
		set.Scrubber()
		draft := filepath.Join(dir, "draft")
		if err := os.WriteFile(draft, []byte("PASSWORD="+value), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(draft, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
		if got, _ := set.Scrubber().String(value); got != "[redacted:PASSWORD]" {
			t.Errorf("the value in %s shows as %q", name, got)
		}
	}
}
