package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
)

// minLineLength is the fewest bytes in a line of a multi-line value that is
// hidden by itself.
const minLineLength = 16

// openSSHPreamble starts the first line of every OpenSSH private key.
const openSSHPreamble = "b3BlbnNzaC1rZXkt"

// plainForms returns the ways in which programs print value as text.
func plainForms(value string) []string {
	texts := []string{value}
	if strings.Contains(value, "\n") {
		unix := strings.ReplaceAll(value, "\r\n", "\n")
		words := strings.Fields(value)
		texts = append(texts, unix, strings.ReplaceAll(unix, "\n", "\r\n"), strings.Join(words, " "),
			strings.ReplaceAll(unix, "\n", " "), strings.ReplaceAll(unix, "\n", ""))
		texts = append(texts, longLines(unix)...)
	}
	var forms []string
	for _, text := range texts {
		forms = append(forms, text)
		if !dotted.all(text) {
			forms = append(forms, jsonForms(text)...)
		}
	}
	if !dotted.all(value) {
		forms = append(forms, urlForms(value)...)
		forms = append(forms, jsonEscape(jsonEscape(value, ""), ""), strings.ReplaceAll(value, "'", `'\''`))
	}
	return unique(forms)
}

// longLines returns the lines of a value that would give part of it away.
func longLines(value string) []string {
	var lines []string
	for line := range strings.Lines(value) {
		// Of a JSON member, only the string is secret.
		if _, member, ok := strings.Cut(line, `": "`); ok {
			line = strings.TrimRight(member, "\", \n")
			lines = append(lines, longLines(strings.ReplaceAll(line, `\n`, "\n"))...)
		}
		line = strings.TrimSpace(line)
		common := strings.HasPrefix(line, "-----") || strings.HasPrefix(line, openSSHPreamble)
		if len(line) >= minLineLength && !common {
			lines = append(lines, line)
		}
	}
	return lines
}

// jsonForms covers the encoders of JavaScript, Go, Python and PHP.
func jsonForms(text string) []string {
	inGo, _ := json.Marshal(text) // a string always marshals
	plain := jsonEscape(text, "")
	ascii := jsonEscape(text, `\u%04x`)
	return []string{plain, string(inGo[1 : len(inGo)-1]), ascii, strings.ReplaceAll(ascii, "/", `\/`)}
}

// jsonEscape writes characters outside ASCII in wideFormat, if there is one.
func jsonEscape(text, wideFormat string) string {
	var out strings.Builder
	for _, r := range text {
		switch i := strings.IndexRune("\"\\\b\f\n\r\t", r); {
		case i >= 0:
			out.WriteString(`\` + `"\bfnrt`[i:i+1])
		case r < ' ':
			fmt.Fprintf(&out, `\u%04x`, r)
		case r > '~' && wideFormat != "":
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, wideFormat, unit)
			}
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// urlForms covers queries, paths and passwords, with the characters that
// JavaScript's encodeURIComponent and Python's quote leave as they are.
func urlForms(value string) []string {
	query := url.QueryEscape(value)
	strict := strings.ReplaceAll(query, "+", "%20")
	inJavaScript := strict
	for _, c := range "!'()*" {
		inJavaScript = strings.ReplaceAll(inJavaScript, fmt.Sprintf("%%%X", c), string(c))
	}
	forms := []string{query, strict, inJavaScript, strings.ReplaceAll(strict, "%2F", "/"), url.PathEscape(value), url.User(value).String()}
	for _, form := range forms {
		lower := []byte(form)
		for i := range lower {
			if lower[i] == '%' {
				copy(lower[i:], strings.ToLower(form[i:i+3]))
			}
		}
		forms = append(forms, string(lower))
	}
	return forms
}

// encodedForms returns value in hex and in base64, which tools wrap into lines.
func encodedForms(value string) []string {
	inHex := hex.EncodeToString([]byte(value))
	forms := []string{inHex, strings.ToUpper(inHex)}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		// Inside longer data the value starts at any of three offsets. The
		// characters at its edges depend on its neighbours, and are left out.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			forms = append(forms, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	return unique(forms)
}

// wholeForms returns the base64 of value alone and as echo prints it, so that
// no stray characters follow the marker in the commonest cases.
func wholeForms(value string) []string {
	return []string{base64.StdEncoding.EncodeToString([]byte(value)), base64.StdEncoding.EncodeToString([]byte(value + "\n"))}
}

func unique(forms []string) []string {
	slices.Sort(forms)
	return slices.Compact(forms)
}
