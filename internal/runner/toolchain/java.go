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

// adaptJava tells Java what it takes from none of the usual variables. Only
// JAVA_TOOL_OPTIONS reaches every JVM, forked ones too, and it keeps the proxy's
// login off command lines, which other jobs may see.
func adaptJava(home *jobFolder, env map[string]string) error {
	options := []string{property("user.home", env["HOME"]), property("java.io.tmpdir", env["TMPDIR"])}
	defer func() {
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(strings.Join(append(options, env["JAVA_TOOL_OPTIONS"]), " "))
	}()
	proxy, _ := url.Parse(env["HTTPS_PROXY"]) // a job with no network has none
	if proxy == nil || proxy.User == nil {
		return nil
	}
	user, direct := proxy.User.Username(), strings.NewReplacer("::1", "[::1]", ",", "|").Replace(env["NO_PROXY"])
	password, _ := proxy.User.Password()
	schemes := []string{"https"}
	if env["HTTP_PROXY"] != "" {
		schemes = append(schemes, "http")
	}
	// Java sends no password for a tunnel unless it is told to.
	options = append(options, property("jdk.http.auth.tunneling.disabledSchemes", ""), property("http.nonProxyHosts", direct))
	for _, scheme := range schemes {
		options = append(options, property(scheme+".proxyHost", proxy.Hostname()), property(scheme+".proxyPort", proxy.Port()),
			property(scheme+".proxyUser", user), property(scheme+".proxyPassword", password))
	}
	settings := ".m2/proxy-" + proxy.Port() + "-" + schemes[len(schemes)-1] + ".xml"
	env["EARSHOT_MAVEN_PROXY"], env["EARSHOT_PROXY_USER"], env["EARSHOT_PROXY_PASSWORD"] = home.path(settings), user, password
	err := home.ensure(settings, func() string { return mavenProxy(schemes, proxy, direct) })
	bundle := env["SSL_CERT_FILE"]
	if bundle == "" {
		return err
	}
	store := ".java/" + strings.TrimSuffix(filepath.Base(bundle), ".pem") // a bundle is named by its content
	options = append(options, property("javax.net.ssl.trustStore", home.path(store)))
	return errors.Join(err, home.ensure(store, func() string { return trustStore(bundle) }))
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
