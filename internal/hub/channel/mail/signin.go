package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

const (
	noOAuth   = "which Earshot cannot do; use a mailbox at a host that takes passwords or app passwords"
	microsoft = "Microsoft 365 and Outlook.com take no password here, not even an app password, only OAuth sign-in, " + noOAuth
)

// signInIMAP sends no password to a server that has said that it takes none.
func (s *session) signInIMAP(password string) (err error) {
	caps := s.client.Caps()
	methods := caps.AuthMechanisms()
	switch {
	case !caps.Has(imap.CapLoginDisabled):
		err = s.client.Login(s.username(), password).Wait()
	case slices.Contains(methods, sasl.Plain):
		err = s.client.Authenticate(sasl.NewPlainClient("", s.username(), password))
	case caps.Has(imap.CapStartTLS) && !s.imap.TLS && !s.imap.StartTLS:
		return channel.SignInRefused{Cause: "the server takes no password without TLS (LOGINDISABLED); use its imaps:// address"}
	default:
		return channel.SignInRefused{Cause: takesNoPassword(methods) + " (LOGINDISABLED)"}
	}
	refusal, refused := errors.AsType[*imap.Error](err)
	if !refused || refusal.Code == imap.ResponseCodeUnavailable || refusal.Code == imap.ResponseCodeLimit {
		return err
	}
	cause := knownCause(refusal.Text, "mail.password")
	switch {
	case cause != "":
	// Exchange Online answers a right password as it does a wrong one. An Exchange of one's own takes passwords, and has no XOAUTH2.
	case slices.Contains(methods, "XOAUTH2") && (refusal.Text == "LOGIN failed." || refusal.Text == "AUTHENTICATE failed."):
		cause = microsoft
	case len(methods) > 0 && !slices.ContainsFunc(methods, func(method string) bool { return !isOAuth(method) }):
		cause = takesNoPassword(methods)
	default:
		cause = "the sign-in was refused; check mail.username and mail.password"
	}
	return channel.SignInRefused{Cause: cause, Err: fmt.Errorf("sign in as %s: %w", s.username(), err)}
}

func (c *Channel) signInSMTP(ctx context.Context, client *smtp.Client) error {
	offered, methods := client.Extension("AUTH")
	if !offered {
		return nil // a relay that goes by the network address
	}
	if !client.SupportsAuth(sasl.Plain) && !client.SupportsAuth(sasl.Login) {
		return channel.SignInRefused{Cause: takesNoPassword(strings.Fields(methods))}
	}
	username := cmp.Or(c.cfg.SMTPUsername, c.username())
	password, err := c.resolve(ctx, cmp.Or(c.cfg.SMTPPassword, c.cfg.Password))
	if err != nil {
		return fmt.Errorf("read the SMTP password: %w", err)
	}
	method := sasl.NewPlainClient("", username, password)
	if !client.SupportsAuth(sasl.Plain) {
		method = sasl.NewLoginClient(username, password)
	}
	if err = client.Auth(method); err == nil {
		return nil
	}
	err = fmt.Errorf("sign in as %s: %w", username, err)
	refusal := finalRefusal(err)
	if refusal == nil {
		return err
	}
	passwordKey := "mail.password"
	if c.cfg.SMTPPassword != "" {
		passwordKey = "mail.smtp_password"
	}
	const wrong = "the sign-in was refused; check mail.smtp_username and mail.smtp_password, or those of IMAP if they are not set"
	return channel.SignInRefused{Cause: cmp.Or(knownCause(refusal.Message, passwordKey), wrong), Err: err}
}

// blameSignIn explains the refusal of a mail whose cause is that the server offered no way to sign in. It returns nil for any other.
func blameSignIn(client *smtp.Client, err error) error {
	refusal := finalRefusal(err)
	if refusal == nil {
		return nil
	}
	cause := knownCause(refusal.Message, "mail.password")
	offered, _ := client.Extension("AUTH")
	if !offered && (refusal.Code == 530 || says(refusal.Message, "authenticat", "relay")) {
		cause = cmp.Or(cause, "the server wants a sign-in and offers none, so SMTP AUTH is off at this address; "+
			"have it switched on, or give mail.smtp the port for submission, 587 or 465")
	}
	if cause == "" {
		return nil
	}
	return channel.SignInRefused{Cause: cause, Err: err}
}

// finalRefusal returns the server's 5xx answer behind err, or nil.
func finalRefusal(err error) *smtp.SMTPError {
	if refusal, ok := errors.AsType[*smtp.SMTPError](err); ok && refusal.Code >= 500 {
		return refusal
	}
	return nil
}

func isOAuth(method string) bool { return strings.Contains(strings.ToUpper(method), "OAUTH") }

// takesNoPassword is the cause where a server offers only these ways to sign in.
func takesNoPassword(methods []string) string {
	offered := record.Line(strings.Join(slices.Sorted(slices.Values(methods)), ", "), 80)
	switch {
	case slices.ContainsFunc(methods, isOAuth):
		return "the server takes no password, only OAuth sign-in (" + offered + "), " + noOAuth
	case len(methods) > 0:
		return "the server takes no plain password, only " + offered + ", " + noOAuth
	}
	return "the server has sign-in by password switched off; ask its administrator, or use another mailbox"
}

// knownCause reads a refusal that is not about a mistyped password, or returns "".
func knownCause(answer, passwordKey string) string {
	switch {
	case says(answer, "SmtpClientAuthentication is disabled"):
		return "SMTP AUTH is switched off for this Microsoft mailbox or its organization, so no password works; " +
			"have an administrator switch on Authenticated SMTP, or send through another host with mail.smtp"
	case says(answer, "basic authentication is disabled", "basic authentication is not supported", "BasicAuthBlocked"):
		return microsoft
	case says(answer, "security defaults", "did not meet the criteria to be authenticated"):
		return "a policy of this Microsoft organization blocks sign-in by password; ask its administrator, " +
			"or send through another host with mail.smtp"
	case says(answer, "authentication not enabled"):
		return "SMTP AUTH is switched off on this server; have it switched on, or send through another host with mail.smtp"
	case says(answer, "application-specific password", "app password"):
		return "the host takes only an app password, not the account's own; make one in the account's security settings, " +
			"and put it in " + passwordKey
	// Without 2-Step Verification, Gmail answers the account's own password as it does a wrong one.
	case says(answer, "Invalid credentials (Failure)", "Username and Password not accepted", "log in via your web browser"):
		return "Gmail takes only a valid app password, not the account's own; turn on 2-Step Verification, " +
			"make one at myaccount.google.com/apppasswords, and put it in " + passwordKey
	}
	return ""
}

func says(answer string, fragments ...string) bool {
	answer = strings.ToLower(strings.Join(strings.Fields(answer), " "))
	return slices.ContainsFunc(fragments, func(fragment string) bool { return strings.Contains(answer, strings.ToLower(fragment)) })
}
