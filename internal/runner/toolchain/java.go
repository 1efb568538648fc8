package toolchain

import (
	"crypto/sha1"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf16"
)

// briefJava suits a JVM that only answers a question: it starts sooner, and leaves nothing in /tmp.
const briefJava = "-XX:TieredStopAtLevel=1 -XX:-UsePerfData"

// adaptJava tells Java what it takes from no variable of the usual ones. Only
// JAVA_TOOL_OPTIONS reaches every JVM, forked ones too. Each prints it as it starts,
// so the proxy and its login go by the variables of build tools instead.
func adaptJava(home *jobFolder, env map[string]string) error {
	options := []string{property("user.home", env["HOME"]), property("java.io.tmpdir", env["TMPDIR"])}
	var err error
	if proxy, _ := url.Parse(env["HTTPS_PROXY"]); proxy != nil && proxy.User != nil {
		password, _ := proxy.User.Password()
		direct := strings.ReplaceAll(strings.ReplaceAll(env["NO_PROXY"], "::1", "[::1]"), ",", "|")
		// Java sends no password for a tunnel unless it is told to.
		forBuilds := " -Djdk.http.auth.tunneling.disabledSchemes= -Dhttp.nonProxyHosts=" + direct
		for _, scheme := range []string{"http", "https"} {
			forBuilds += strings.NewReplacer("SCHEME", scheme, "HOST", proxy.Hostname(), "PORT", proxy.Port(), "USER", proxy.User.Username(),
				"KEY", password).Replace(" -DSCHEME.proxyHost=HOST -DSCHEME.proxyPort=PORT -DSCHEME.proxyUser=USER -DSCHEME.proxyPassword=KEY")
		}
		for _, name := range []string{"MAVEN_OPTS", "JAVA_OPTS"} {
			env[name] = strings.TrimSpace(env[name] + forBuilds)
		}
		settings := ".m2/proxy-" + proxy.Port() + ".xml"
		env["EARSHOT_MAVEN_PROXY"] = filepath.Join(env["HOME"], settings)
		env["EARSHOT_PROXY_USER"], env["EARSHOT_PROXY_PASSWORD"] = proxy.User.Username(), password
		err = home.ensure(settings, func() string { return mavenProxy(proxy.Hostname(), proxy.Port(), direct) })
		// The broker names its bundle by the content.
		if bundle := env["SSL_CERT_FILE"]; bundle != "" {
			store := ".java/" + strings.TrimSuffix(filepath.Base(bundle), ".pem")
			options = append(options, property("javax.net.ssl.trustStore", filepath.Join(env["HOME"], store)))
			err = errors.Join(err, home.ensure(store, func() string { return trustStore(bundle) }))
		}
	}
	env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(strings.Join(options, " ") + " " + env["JAVA_TOOL_OPTIONS"])
	return err
}

func property(name, value string) string {
	if strings.ContainsAny(value, " \t'") {
		value = `"` + value + `"`
	}
	return "-D" + name + "=" + value
}

// trustStore returns the certificates of a PEM file as JKS, the one format that every
// Java reads with no password. It leaves out those that could spoil the whole store.
func trustStore(bundle string) string {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	order := binary.BigEndian
	withText := func(to []byte, text string) []byte { return append(order.AppendUint16(to, uint16(len(text))), text...) }
	var entries []byte
	count := 0
	text, _ := os.ReadFile(bundle) // an empty store trusts nothing, as other clients then do
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			continue
		}
		count++
		entries = withText(order.AppendUint32(entries, trustedCertificate), strconv.Itoa(count))
		entries = withText(order.AppendUint64(entries, 0), "X.509") // after the time of its entry
		entries = append(order.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
	}
	store := append(order.AppendUint32(order.AppendUint32(order.AppendUint32(nil, magic), version), uint32(count)), entries...)
	// The checksum is of Java's usual password, a phrase that the format fixes, and the store.
	var salt []byte
	for _, unit := range utf16.Encode([]rune("changeit")) {
		salt = order.AppendUint16(salt, unit)
	}
	sum := sha1.Sum(append(append(salt, "Mighty Aphrodite"...), store...))
	return string(store) + string(sum[:])
}
