package mail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/emersion/go-msgauth/dkim"
)

const (
	maxSignatures = 8
	dnsTimeout    = 10 * time.Second
)

// errDNS means that there is no verdict yet.
var errDNS = errors.New("the sender's DKIM key could not be looked up")

// signedFields lists the header fields that a signature covers.
type signedFields []string

func (s signedFields) covers(name string) bool {
	return slices.ContainsFunc(s, func(field string) bool { return strings.EqualFold(field, name) })
}

// verifySender checks that the sender's domain signed this mail, for us. The error says
// why not. Authentication-Results headers count for nothing: anyone can add one.
func (c *Channel) verifySender(ctx context.Context, raw []byte, l *letter) (signedFields, error) {
	if len(raw) > maxSize {
		return nil, fmt.Errorf("it is over %d MiB, so its signature was not checked", maxSize>>20)
	}
	sender := l.sender()
	if strings.ContainsFunc(sender, func(r rune) bool { return r > unicode.MaxASCII }) {
		return nil, errors.New("its From address is not ASCII")
	}
	// DKIM signs the last field of a name, and readers show the first.
	for _, name := range []string{"From", "To", "Cc", "Subject", "Date", "Message-Id", "In-Reply-To", "References",
		"Content-Type", "Content-Transfer-Encoding"} {
		if len(l.header.Values(name)) > 1 {
			return nil, fmt.Errorf("it has more than one %s header", name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
	defer cancel()
	// The library refuses a signature that omits From, uses SHA-1 or limits the body's length.
	results, _ := dkim.VerifyWithOptions(bytes.NewReader(raw), &dkim.VerifyOptions{
		MaxVerifications: maxSignatures,
		LookupTXT: func(name string) ([]string, error) {
			if _, signer, _ := strings.Cut(name, "._domainkey."); !aligned(signer, sender) {
				return nil, errors.New("not the sender's domain")
			}
			return c.LookupTXT(ctx, name+".") // the dot keeps search domains out
		},
	})
	doubt := errors.New("it has no DKIM signature by " + domainOf(sender))
	for _, result := range results {
		if !aligned(result.Domain, sender) {
			continue
		}
		switch err := cmp.Or(result.Err, c.checkCoverage(l, result.HeaderKeys)); {
		case err == nil:
			return result.HeaderKeys, nil
		case dkim.IsTempFail(err):
			doubt = errDNS
		case !errors.Is(doubt, errDNS):
			doubt = err
		}
	}
	return nil, doubt
}

// aligned accepts the sender's domain and those above it. One below it may be
// lent to a newsletter service, which must not speak for the staff.
func aligned(signer, sender string) bool {
	return strings.Contains(signer, ".") && strings.HasSuffix("."+domainOf(sender), "."+strings.ToLower(signer))
}

// checkCoverage keeps whoever once got a signed mail from passing it on to us,
// as it is or under a new subject.
func (c *Channel) checkCoverage(l *letter, signed signedFields) error {
	if l.header.Has("Subject") && !signed.covers("Subject") {
		return errors.New("its signature does not cover the Subject")
	}
	for _, name := range []string{"To", "Cc"} {
		// Some large providers sign neither, and then the fields are all there is.
		if signed.covers("To") && !signed.covers(name) {
			continue
		}
		recipients, _ := l.header.AddressList(name)
		for _, recipient := range recipients {
			if c.isOurs(recipient.Address) {
				return nil
			}
		}
	}
	return errors.New("it was not written to mail.address or one of mail.aliases")
}
