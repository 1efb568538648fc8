package redact_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/internal/redact"
)

// passwordForms have a password at §.
func passwordForms() []string {
	return []string{
		// Shells
		"PGPASSWORD=§ psql -h db", "export DB_PASS=§", "MYSQL_PWD='§' mysql", `export SMTP_PASS="§"`, "SSHPASS=§", "PASSWORD=§ # ours",
		"set DB_PASSWORD=§", `set "DB_PASSWORD=§"`, "setenv PGPASSWORD §", "set -gx DB_PASS §", `$env:PGPASSWORD = "§"`, `$password = '§'`,
		"db_password=§", "DB_PASSWORD ?= §", "DB_PASSWORD := §", "SECRET_KEY_BASE=§", "GPG_PASSPHRASE=§", "psql ${DB_PASSWORD:-§}",
		"ENV DB_PASSWORD=§", "ENV DB_PASSWORD §", "ARG ROOT_PASSWORD=§", "Environment=DB_PASSWORD=§", "docker run -e POSTGRES_PASSWORD=§ postgres",
		"PW=§", "DB_PASSWORD_RO=§", "PASSWORD_ADMIN=§", "REDISCLI_AUTH=§",
		// Command lines
		`echo "root:§" | chpasswd`, "echo § | sudo -S true", "htpasswd -bc .htpasswd admin §", "smbclient //a/b -U app%§", "lftp -u app,§ host",
		"unzip -P § a.zip", "7z a -p§ a.7z", "openssl rsa -passin pass:§", `ConvertTo-SecureString "§" -AsPlainText`, "net use z: /password:§",
		"pg_loader --password=§ shop", "restore --user app --password § shop", "backup --db-password '§'", "keytool -list -storepass §",
		"mysql -uroot -p§ shop", "/usr/bin/mysqldump -h db.internal -u root --single-transaction -p'§' shop", "mysql -u root \\\n  -p§ \\\n  shop",
		`["mysql", "-uroot", "-p§"]`, `["tool", "--password", "§"]`, "curl -sS -u deploy:§ https://example.com", `curl --user "a@example.com:§" x`,
		"sshpass -p § ssh -p 2222 host", "sshpass -p'§' scp a b", "docker login -u ci -p § registry.example.com", "redis-cli -h cache -a § ping",
		"mongosh -u app -p §", "sqlcmd -S db -U sa -P '§'", "ldapsearch -x -w § uid=a", "java -Dspring.datasource.password=§ -jar a.jar",
		// YAML
		"password: §", "  password: § # ours", `  password: "§"`, "  - passwd: '§'", "    POSTGRES_PASSWORD: §", "      - MYSQL_ROOT_PASSWORD=§",
		"db: {user: app, password: §}", "  adminPassword: §", "client_secret: §", "ansible_become_pass: §", "  password: >-\n    §",
		"- name: DB_PASSWORD\n  value: §", "- name: \"SPRING_DATASOURCE_HIKARI_PASSWORD\"\n  value: \"§\"", "- {name: DB_PASS, value: §}",
		"  password: &db §", "  password: !!str §", "  password:\n    §", "  bindPW: §",
		// JSON
		`{"adminPassword": {"value": "§"}}`, "\"password\":\n  \"§\",",
		`{"password":"§"}`, `{"user": "a", "Password": "§", "port": 5432}`, `{"env_vars": {"DB_PASS": "§"}}`, `{"clientSecret": "§"}`,
		`{"name": "DB_PASSWORD", "value": "§"}`, "\"ParameterKey\": \"DBPassword\",\n\"Value\": \"§\"", `{'password': '§'}`, `auth: {user: 'a', pass: '§'}`,
		// TOML, HCL, INI, properties and servers' own files
		`password = "§"`, `  db_password   = "§"`, "password = §", "password=§", "Password = § ; ours", "spring.datasource.password=§",
		"db.password = §", "mail.smtp.password: §", "\tpassword = §", "requirepass §", "define('DB_PASSWORD', '§');", `'password' => '§',`,
		"rootpw §", "masterauth §", `psk="§"`, "storePassword '§'", "variable \"db_password\" {\n  type = string\n  default = \"§\"\n}",
		// Literals in code
		`ds.setPassword("§");`, `process.env.DB_PASSWORD || "§"`, `os.getenv("DB_PASSWORD", "§")`, `password = """§"""`,
		// XML
		`<password encrypted="false">§</password>`, `<password value="§"/>`, "<password>\n  §\n</password>",
		"<password>§</password>", "<ns:Password><![CDATA[§]]></ns:Password>", `<Resource username="a" password="§"/>`, `<user password='§'>`,
		`<property name="password" value="§"/>`, `<add key="SmtpPassword" value="§" />`, `<entry key="db.password">§</entry>`,
		"<name>javax.jdo.option.ConnectionPassword</name>\n<value>§</value>", "<key>Password</key>\n\t<string>§</string>",
		// Connection strings
		"Server=db;User Id=sa;Password=§;Encrypt=true", `"Driver={x};Uid=sa;Pwd=§;"`, "DSN=x;UID=sa;PWD=§", "Password=§;User ID=sa",
		"jdbc:sqlserver://db;user=sa;password=§;encrypt=true", "host=db user=app password=§ dbname=shop", "AccountName=a;AccountKey=§;EndpointSuffix=b",
		"app:§@tcp(db:3306)/shop?parseTime=true", `sql.Open("mysql", "root:§@unix(/run/mysql.sock)/shop")`, "redis://:§@cache:6379",
		"jdbc:oracle:thin:scott/§@db:1521:shop", "sqlplus scott/§@shop",
		// SQL
		"SET PASSWORD FOR 'a'@'%' = '§';",
		"CREATE USER 'a'@'%' IDENTIFIED BY '§';", "alter user 'a'@'%' identified with mysql_native_password by '§';",
		"CREATE ROLE app LOGIN PASSWORD '§';", "alter user app with encrypted password '§';", "CREATE LOGIN a WITH PASSWORD = '§';",
		// .netrc, .npmrc and .pgpass
		"db.example.com:5432:*:app:§",
		"machine example.com login someone.with.a.long.address@example.com password §", "machine example.com\n  login a\n  password §",
		"default login a password §", "//registry.example.com/:_password=§",
	}
}

func hexOf(seed uint64, chars string, n int) string {
	return strings.Map(func(r rune) rune { return rune(chars[int(r)%len(chars)]) }, madeUp(seed, n))
}

func checkHidden(t *testing.T, form, value string) {
	t.Helper()
	got, found := scrub(t, redact.New(), strings.Replace(form, "§", value, 1))
	if len(found) != 1 || found[0].Certain || got != strings.Replace(form, "§", "[redacted:"+strings.ReplaceAll(found[0].Name, " ", "-")+"]", 1) {
		t.Errorf("%q with %q became %q", form, value, got)
	}
}

func TestHidesPasswordsUnderTheirUsualNames(t *testing.T) {
	passwords := []string{
		"hunter2", "Tr0ub4dor&3", "correct-horse-battery", "P@ssw0rd!", "s3cr3t_2024", "Winter2024",
		hexOf(1, "0123456789abcdef", 24), hexOf(2, "abcdef", 16), "-_" + madeUp(3, 20), madeUp(4, 30) + "+a==",
	}
	for _, form := range passwordForms() {
		for _, password := range passwords {
			checkHidden(t, form, password)
		}
	}
}

func TestHidesPasswordsWhateverSurroundsTheLine(t *testing.T) {
	for _, form := range passwordForms() {
		for _, prefix := range []string{"+", "-", " ", "conf/app.yml:12:", "conf/app.yml-13-", "    12\t", "2026-01-02T03:04:05.678Z ", "\x1b[32m+"} {
			if strings.Contains(form, "\n") && (strings.Contains(form, `\`) || strings.Contains(form, "  §") || strings.Contains(form, `  "§`)) {
				continue
			}
			checkHidden(t, "first\n"+prefix+strings.ReplaceAll(form, "\n", "\n"+prefix)+"\nlast\n", "hunter2")
		}
		checkHidden(t, strings.ReplaceAll("first\n"+form+"\nlast\n", "\n", "\r\n"), "hunter2")
		inJSON, _ := json.Marshal("first\n" + form + "\nlast\n")
		checkHidden(t, string(inJSON), "hunter2")
		checkHidden(t, string(inJSON), `Tr0ub4dor\u00263`)
	}
}

func TestHidesPlainWordsInPlainSettings(t *testing.T) {
	for _, form := range []string{
		"PGPASSWORD=§", "  password: §", `"password": "§"`, "password = §", "db.password=§", "<password>§</password>", "Uid=a;Pwd=§;",
		"mysql -p§", "x --password §", "IDENTIFIED BY '§'", "machine example.com login a password §", "host=db password=§ port=1",
		"- name: DB_PASSWORD\n  value: §",
	} {
		for password := range strings.FieldsSeq("swordfish Swordfish 48151623 admin 1234 rootpass my-db-password blue_horse john.doe99 s3cret-pass Example2024 aB3(dE5)fG") {
			checkHidden(t, form, password)
		}
	}
	checkHidden(t, `passphrase: "§"`, "correct horse battery staple")
	checkHidden(t, "jdbc:postgresql://db/shop?user=a&password=§&ssl=true", "hunter2")
	checkHidden(t, "DRIVER={x};PWD={§};", "hunter2")
}

func TestHidesRandomValuesUnderAnySecretName(t *testing.T) {
	for i, form := range []string{
		"token: §", `"token": "§"`, "_auth=§", `"auth": "§"`, "stripe_key: §", "GITHUB_PAT=§", "GET /v1/maps?key=§&q=1", "secret = §",
		"    client-key-data: §", "aws configure set aws_secret_access_key §", "the password is set with --token § now", `apiKey: "§",`,
	} {
		checkHidden(t, form, madeUp(uint64(i), 32))
		checkHidden(t, form, hexOf(uint64(i), "abcdef", 32))
	}
}

func TestTheKeysOfDocumentsAreNotCertain(t *testing.T) {
	for _, key := range []string{
		"sk_live_" + "your_key_goes_here", "sk-ant-" + "your-api-key-goes-here", "xoxb-" + "1234-your-bot-token", "glpat-" + "replace-with-a-real-token",
		"ghp_" + strings.Repeat("0", 36), "ghp_" + strings.Repeat("X", 36),
	} {
		if _, found := scrub(t, redact.New(), key); len(found) != 1 || found[0].Certain {
			t.Errorf("%s: found %+v", key, found)
		}
	}
}

func TestHidesEveryPasswordOfAFile(t *testing.T) {
	var text string
	var want []string
	for i, form := range passwordForms() {
		want = append(want, fmt.Sprint("hunter", 100+i))
		text += strings.Replace(form, "§", want[i], 1) + "\n"
	}
	var got []string
	for _, secret := range redact.Values([]byte(text)) {
		got = append(got, secret.Value)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// readableSource has the names of secrets, and no secret.
func readableSource() []string {
	return []string{
		// Constants and enums
		`REFRESH_TOKEN = "refresh_token"`, `SET_TOKEN = "auth/SET_TOKEN"`, `REFRESH_TOKEN="refresh_token"`, `export const SET_TOKEN = 'SET_TOKEN';`,
		`API_KEY = "x-api-key"`, `CLIENT_SECRET = "client_secret"`, `PASSWORD = "password"`, `ACCESS_TOKEN = 'accessToken'`, `CSRF_TOKEN = "csrftoken"`,
		`RESET_PASSWORD = "/account/reset"`, `WEAK_PASSWORD: "auth/weak-password",`, `ID_TOKEN = "urn:ietf:params:oauth:token-type:id_token"`,
		`OAUTH_TOKEN = "oauth2_token"`, `EOF_TOKEN = "<|endoftext|>"`, `NAME_TOKEN = "identifier"`, `{token: "keyword.control"}`, `USER_KEY = "user_profile_v2"`,
		`AUTHORIZATION = "authorization"`, `"x-api-key": "apiKey"`, `API_KEY = "Authorization"`, `FETCH_TOKEN = "[Session] Fetch Token"`,
		`SESSION_KEY="session"`, "export THEME_KEY=darkmode", "AP_PSK = C.NL80211_EXT_FEATURE_AP_PSK",
		// Types
		"  password:\n    type: string", "password: {\n  type: String,\n  default: null\n}", "password: text", "if not password:\n    retry2()",
		"password: string", "  password: string;", "    password: Optional[str] = None", "    password: SecretStr", "password?: string",
		"password: Option<String>,", "\tPassword string `json:\"password\"`", "\tpassword sql.NullString", "    secret: Uint8Array", "  password VARCHAR(255),",
		"    password: bytes | None", "func f(password []byte, token uint64)", "  password  String  @db.VarChar(255)",
		// References
		"password: req.body.password", "connect(password=password)", "    password=password", "  password: hashedPassword", "  password: hashed",
		"self.password = password1", "        password = candidate", "password = getpass()", "const password = await prompt()", "  password: user?.password",
		"password: ${{ secrets.X }}", `password: "{{ vault_password }}"`, "password: <%= ENV['X'] %>", "password: !secret db_password", "password: *default",
		"password = var.db_password", "PGPASSWORD=$(cat /run/secret)", "PGPASSWORD=`cat x`", "set PASSWORD=%DB_PASSWORD%", "<password>${env.PASSWORD}</password>",
		`mysql -uroot -p"$MYSQL_PWD" shop`, "mysql -uroot -p shop_2024", `curl -u "$USER:$TOKEN" x`, "docker login -u ci --password-stdin registry1",
		`"%s:%s@tcp(%s)/%s"`, `f"Server={host};Password={password};"`, `"Password=" + password + ";"`, "IDENTIFIED BY ?", "a.password=e.password||t,b=1",
		"- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-2024\n      key: password\n- name: HOST\n  value: db-host-1",
		`{"name":"DB_PASSWORD","valueFrom":"x"},{"name":"HOST","value":"db-host-1"}`, "existingSecret: postgres-auth", "secretName: tls-cert-2024",
		"PASSWORD_FILE=/run/secrets/db", "private_key: certs/server1.pem", "PWD=/home/Me2/src", "TOKEN_URL=https://example.com/v2/token", "max_tokens: 100000",
		"passwordSecret: postgres-credentials", `echo "$TOKEN" | docker login --password-stdin`, "wget a.zip -P downloads",
		beginKey + "\nreturn parseEncryptedPrivateKeyFromTextBlock(text)",
		// Labels and messages
		`"password": "Password"`, `"password": "Enter your password"`, `password: "Mot de passe",`, "  password: Passwort", `"password": "Contraseña"`,
		`"password": "パスワード"`, `"password": "At least 8 characters"`, `"forgotPassword": "Forgot?"`, "login.password=Password", `<label for="password">Password</label>`,
		`<input type="password" name="password" value={password} />`, `autoComplete={isNew ? "new-password" : "current-password"}`, `["password", "password2"]`,
		`password = input("Password: ");check("x")`, `errors.New("bad password: mismatch")`, `password: "required|min:8"`, `"password": "hidden"`,
		// Prose and logs
		"The password expires after 90 days.", "password authentication failed for user app", "    password: the password to use", "login or password incorrect",
		"Use --password instead.", "  --password string   the password", "[--password PASSWORD]", `Each row is identified by "handle".`, "on this machine the password changes",
		"--- PASS: TestLogin2FA (0.00s)", "PASS: test-utf8-decode.sh", "PASS src/login2.test.ts", "pass: 123456 fail: 0", "second pass: cleanup", "/etc/passwd:root:x:0:0",
		"docker run mysql -p3306:3306", "find /var/lib/mysql -print0", "cc -o a -I mysql -pthread", `"jsonwebtoken": "^9.0.2"`, `registry-auth-token "^5.0.1-beta.2"`,
		`"key": "9fceb02d0ae598e95dc970b74767f19372d61af8"`,
		"main.go:5432:12:name:unused", "passwd: compat", "PASSWORD=false",
		// Placeholders
		"PGPASSWORD=your_password", "password: <password>", "password: changeme", "API_KEY=your-api-key-here", "TOKEN=xxxxxxxxxxxx", `api_key="YOUR_API_KEY"`,
		"password: ********", "mysql -pPASSWORD", "curl -u user:password x", "user:password@tcp(localhost:3306)/db", "OPENAI_API_KEY=sk-...",
	}
}
