package redact_test

import (
	"encoding/json"
	"strings"
	"testing"

	"earshot/internal/redact"
)

func keyShapes() map[string]string {
	return map[string]string{
		"sk_live_" + madeUp(1, 24):                   "Stripe key",
		"whsec_" + madeUp(2, 32):                     "webhook secret",
		"ghp_" + madeUp(3, 36):                       "GitHub token",
		"ghs_" + madeUp(4, 36):                       "GitHub token",
		"github_pat_11_" + madeUp(5, 70):             "GitHub token",
		"earshot_" + strings.ToLower(madeUp(40, 26)): "Earshot token",
		"glpat-" + madeUp(6, 20):                     "GitLab token",
		"AKIA" + strings.ToUpper(madeUp(7, 16)):      "AWS access key",
		"xoxb-" + "1234-5678-" + madeUp(8, 24):       "Slack token",
		"sk-ant-" + "api03-" + madeUp(9, 90):         "Anthropic key",
		"sk-proj-" + madeUp(10, 100):                 "OpenAI key",
		"sk-" + madeUp(11, 32):                       "model provider key",
		"AIza" + madeUp(12, 35):                      "Google API key",
		"AQ.Ab8" + madeUp(12, 47):                    "Google API key",
		"hf_" + madeUp(13, 34):                       "Hugging Face token",
		"npm_" + madeUp(14, 36):                      "npm token",
		"SG." + madeUp(15, 22) + "." + madeUp(1, 43): "SendGrid key",
	}
}

func TestHidesWellKnownKeys(t *testing.T) {
	for key, name := range keyShapes() {
		for _, around := range []string{"@", "use @.", `"a\n@"`, "\x1b[1;32m@\x1b[0m", "?q=a%3D@&b", "X_KEY @\n"} {
			got, found := scrub(t, redact.New(), strings.Replace(around, "@", key, 1))
			want := strings.Replace(around, "@", "[redacted:"+strings.ReplaceAll(name, " ", "-")+"]", 1)
			if got != want || len(found) != 1 || found[0].Name != name || !found[0].Certain || found[0].Known {
				t.Errorf("%s in %q: got %q, %+v", name, around, got, found)
			}
		}
		if got, _ := redact.New().KnownOnly().String(key); got != key {
			t.Errorf("KnownOnly changed a %s", name)
		}
	}
}

func TestHidesAKeyThatIsTheUserOfAURL(t *testing.T) {
	got, _ := scrub(t, redact.New(), "https://ghp_"+madeUp(1, 36)+":x-oauth-basic@example.com")
	if got != "https://[redacted:GitHub-token]:[redacted:URL-password]@example.com" {
		t.Errorf("got %q", got)
	}
}

func TestAWellKnownKeyStaysCertainWhereverItStands(t *testing.T) {
	key := "ghp_" + madeUp(1, 36)
	for _, text := range []string{"GH_TOKEN=" + key, "Authorization: Bearer " + key, "https://x:" + key + "@example.com", `{"api_key": "` + key + `"}`} {
		got, found := scrub(t, redact.New(), text)
		if strings.Contains(got, key[4:]) || len(found) != 1 || found[0].Name != "GitHub token" || !found[0].Certain {
			t.Errorf("got %q, %+v", got, found)
		}
	}
}

// secretPlaces have the value to hide between « and ».
func secretPlaces() []string {
	places := []string{
		"DEPLOY_KEY=«R»", "export APP_SECRET='«a b c d e»'", "DB_PASSWORD=«hunter2» ./run", "X_TOKEN=«opensesame»\r\n",
		`API_KEY = "«R»"`, `const API_KEY: string = '«R»';`, "  CI_TOKEN: «R»", `env["APP_SECRET"] = "«opensesame»"`,
		`{"NPM_TOKEN": "«R»"}`, `"{\"NPM_TOKEN\":\"«R»\"}"`, `{"access_token":"«R»"}`, "/cb?access_token=«R»&x=1",
		"aws_secret_access_key = «R/+R»", "SECRET_KEY = '«django-#$%^&*(R)»'", "API_KEY=«123e4567-e89b-12d3-a456-426614174000»",
		"APP_SECRET=«R(x)&y;z»\n", `APP_SECRET="«R'x\"y»"`, "APP_SECRET=«$2b$10$R»",
		"Authorization: Bearer «R»", "> authorization: Basic «dXNlcjpwYXNz»\r\n", "Authorization: Bearer «opensesame»",
		`curl -H "Authorization: token «R»" x`, `{"Authorization":["Bearer «R»"]}`, "map[Authorization:[Bearer «R»]]",
		"Proxy-Authorization: «R»", "Authorization: Custom «R»\n", `req.Header.Set("Authorization", "Bearer «R»")`,
		`Authorization: Digest «username="a", response="R"»`, "Authorization: AWS4-HMAC-SHA256 «Credential=a/b, Signature=R»\n",
		"X-API-Key: «R»", "x-api-key: «opensesame»\n", `{'X-Api-Key': '«opensesame»'}`, "PRIVATE-TOKEN: «R»",
		"postgres://app:«hunter2»@db/x", "redis://:«p@ss#1»@cache:6379", `"https:\/\/u:«R»@host\/"`, "//registry/:_authToken=«R»",
		"https://aws:«" + strings.Repeat("R", 60) + "»@host", "«eyJR.eyJR." + strings.Repeat("R", 40) + "»", "«AKIA" + "IOSFODNN7EXAMPLE»",
	}
	for i, place := range places {
		before, rest, _ := strings.Cut(place, "«")
		value, after, _ := strings.Cut(rest, "»")
		if !strings.Contains(value, "EXAMPLE") {
			value = strings.ReplaceAll(value, "R", madeUp(uint64(i), 24))
		}
		places[i] = before + "«" + value + "»" + after
	}
	for _, form := range passwordForms() {
		places = append(places, strings.Replace(form, "§", "«Tr0ub4dor&3»", 1))
	}
	return places
}

var withoutBrackets = strings.NewReplacer("«", "", "»", "")

func TestHidesValuesByWhereTheyStand(t *testing.T) {
	for _, place := range secretPlaces() {
		got, found := scrub(t, redact.New(), withoutBrackets.Replace(place))
		if len(found) != 1 || found[0].Certain {
			t.Errorf("%q: got %q, %+v", place, got, found)
			continue
		}
		before, _, _ := strings.Cut(place, "«")
		_, after, _ := strings.Cut(place, "»")
		if want := before + "[redacted:" + strings.ReplaceAll(found[0].Name, " ", "-") + "]" + after; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func harmlessTexts() []string {
	placeholder := "earshot_ph_" + madeUp(1, 32)
	return append(readableSource(),
		"commit 9fceb02d0ae598e95dc970b74767f19372d61af8", "id 123e4567-e89b-12d3-a456-426614174000",
		`req.Header.Set("Authorization", "Bearer "+token)`, `"Authorization": "Bearer " + token`, "Authorization: `Bearer ${token}`,",
		`"Authorization: Bearer %s"`, `f"Authorization: Bearer {token}"`, "Authorization: Bearer $TOKEN", "Authorization: Bearer <token>",
		"Send `Authorization: Bearer TOKEN`.", "Authorization: Bearer tokens expire", "Authorization: authHeader,", "Authorization: required for writes",
		"AUTHORIZATION: basic ***", `h.Add("Authorization", "Content-Type")`,
		"Authorization: Bearer "+placeholder, "X_KEY="+placeholder, `{"X_TOKEN": "`+placeholder+`"}`, "https://x:"+placeholder+"@host",
		"API_KEY=$OTHER", `API_KEY="${OTHER}"`, "${API_KEY:-fallback1}", "GH_TOKEN: ${{ secrets.GH_TOKEN }}", "GH_TOKEN: ***", "API_KEY=\nNAME=something",
		`API_KEY = os.environ["API_KEY"]`, `f(API_KEY=os.getenv("KEY"))`, "API_KEY = process.env.API_KEY;", "f(API_KEY=settings.key)", "API_KEY = DEFAULT_KEY",
		`if API_KEY == "something1"`, `"API_KEY=" + key + "\n"`, `"API_KEY="+theKey+"\n"`, `STORAGE_KEY = "user-settings"`, "ERROR_NO_TOKEN = 0x000003f0",
		"SSH_KEY=/home/me/.ssh/id", "CACHE_KEY=linux-9fceb02d0ae598e9", `"idempotency_key": "9fceb02d0ae598e95dc9"`, `webhook_secret = "env:HOOK_SECRET1"`,
		`{"MAX_TOKEN": 123456789}`, `["API_KEY=",123456789,"x"]`, "api_key=api_key", "private_key = ed25519.Ed25519PrivateKey.generate()", "USE_TOKEN=true", "API_KEY: string;",
		"https://example.com:8080/a@b", "ssh://git@host:22/x", "postgres://u:${PASSWORD}@db", "https://user:password@host", "https://%s:%s@host",
		"disk-"+madeUp(2, 40), "npm_config_cache", "earshot_hub_write_lock_seconds_total", "earshot_ph_"+madeUp(3, 32), "disk_live_migrations", "task-ant-build-and-publish-the-release", "ghp_short", "EURASIA0123456789ABCDEF",
		`const header = "`+beginKey+`"`+"\nreturn x509.ParsePKCS1PrivateKey(block.Bytes)\n",
		"-----BEGIN CERTIFICATE-----\n"+madeUp(3, 64)+"\n-----END CERTIFICATE-----",
	)
}

func TestLeavesCodeAndOrdinaryTextAlone(t *testing.T) {
	for _, text := range harmlessTexts() {
		if got, found := scrub(t, redact.New(), text); got != text || found != nil {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestHidesEachLineOfAPrivateKey(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r\n", `\n`, " ", "\n    ", "\n2026-01-02T03:04:05.678Z ", "\\n\" +\n\t\"", "\n# "} {
		after := "\n" + madeUp(2, 64)
		got, found := scrub(t, redact.New(), "KEY: "+privateKey(1, lineBreak)+after)
		want := "KEY: " + beginKey + lineBreak + strings.Repeat("[redacted:private-key]"+lineBreak, 3) + endKey + after
		if got != want || len(found) != 1 || !found[0].Certain {
			t.Errorf("lines ending in %q: got %q, %+v", lineBreak, got, found)
		}
	}
}

func TestAKeyWithoutAnEndDoesNotSwallowTheLog(t *testing.T) {
	rest := "done\n" + strings.Repeat("ok   example/pkg 0.1s\n", 10) + "commit " + madeUp(1, 40)
	got, _ := scrub(t, redact.New(), beginKey+"\n"+madeUp(2, 64)+"\nall "+rest)
	if want := beginKey + "\n[redacted:private-key]\nall " + rest; got != want {
		t.Errorf("got %q", got)
	}
}

func TestScrubbedJSONStaysValid(t *testing.T) {
	for _, text := range append(secretPlaces(), privateKey(1, "\n"), "A_KEY="+privateKey(1, " ")) {
		text = withoutBrackets.Replace(text)
		document, _ := json.Marshal(map[string]any{"text": text, "list": []any{text, 12345678}})
		got, found := scrub(t, redact.New(), string(document))
		if !json.Valid([]byte(got)) {
			t.Errorf("invalid: %s", got)
		}
		// Escaping twice is beyond what the patterns read.
		if len(found) == 0 && !strings.Contains(text, `\`) {
			t.Errorf("nothing found in %s", got)
		}
	}
}
