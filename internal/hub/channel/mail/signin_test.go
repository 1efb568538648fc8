package mail

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/mail/mailtest"
)

// recite serves a greeting, and then the answer to each line.
func recite(t *testing.T, greeting string, answer func(words []string) string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				fmt.Fprint(conn, greeting+"\r\n")
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					fmt.Fprint(conn, answer(strings.Fields(lines.Text()))+"\r\n")
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func channelAt(t *testing.T, address string) *Channel {
	cfg := Config{Address: mailtest.Address, IMAP: "imap://" + address, SMTP: "smtp://" + address, Password: "env:" + mailtest.PasswordEnv}
	c, err := New(cfg, nil, mailtest.Resolve)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func wantCause(t *testing.T, want string, errs ...error) {
	t.Helper()
	for _, err := range errs {
		refused, _ := errors.AsType[channel.SignInRefused](err)
		if err == nil || !strings.Contains(refused.Cause, want) || (want == "") != (refused.Cause == "") || strings.Contains(refused.Cause, "@") {
			t.Errorf("got %v, want the cause %q", err, want)
		}
	}
}

func TestIMAPNamesWhyItTakesNoPassword(t *testing.T) {
	const both = "AUTH=PLAIN AUTH=XOAUTH2"
	for _, c := range []struct{ caps, refusal, want string }{
		{both, "LOGIN failed.", "Microsoft 365"},
		{both, "Basic authentication is disabled.", "Microsoft 365"},
		{"AUTH=PLAIN AUTH=NTLM", "LOGIN failed.", "check mail.username"},
		{both, "[ALERT] Application-specific password required: https://support.google.com/accounts/answer/185833 (Failure)", "only an app password"},
		{both, "[AUTHENTICATIONFAILED] Invalid credentials (Failure)", "2-Step Verification"},
		{both, "[AUTHENTICATIONFAILED] Authentication failed.", "check mail.username"},
		{both, "[UNAVAILABLE] Temporary authentication failure.", ""},
		{"AUTH=XOAUTH2", "No.", "only OAuth sign-in (XOAUTH2)"},
		{"LOGINDISABLED AUTH=XOAUTH2", "", "only OAuth sign-in (XOAUTH2)"},
		{"LOGINDISABLED AUTH=GSSAPI", "", "only GSSAPI"},
		{"LOGINDISABLED STARTTLS", "", "imaps://"},
		{"LOGINDISABLED", "", "switched off"},
		{"LOGINDISABLED AUTH=PLAIN", "[AUTHENTICATIONFAILED] Authentication failed.", "check mail.username"},
	} {
		mail := channelAt(t, recite(t, "* OK ready", func(words []string) string {
			if words[1] == "CAPABILITY" {
				return "* CAPABILITY IMAP4rev1 SASL-IR " + c.caps + "\r\n" + words[0] + " OK done"
			}
			if c.refusal == "" || words[1] == "LOGIN" && strings.Contains(c.caps, "LOGINDISABLED") {
				t.Errorf("%s was sent %s", c.caps, words[1])
			}
			return words[0] + " NO " + c.refusal
		}))
		wantCause(t, c.want, mail.Listen(t.Context()), mail.tryMailbox(t.Context(), new(channel.Finding)))
	}
}

func TestSMTPNamesWhyItTakesNoPassword(t *testing.T) {
	const both, unsuccessful = "AUTH PLAIN XOAUTH2", "535 5.7.139 Authentication unsuccessful, "
	for _, c := range []struct{ offer, refusal, want string }{
		{both, unsuccessful + "SmtpClientAuthentication is disabled for the Tenant.", "SMTP AUTH is switched off"},
		{both, unsuccessful + "basic authentication is disabled.", "Microsoft 365"},
		{both, "550 5.7.30 Basic authentication is not supported for Client Submission.", "Microsoft 365"},
		{both, unsuccessful + "the request did not meet the criteria to be authenticated successfully.", "a policy"},
		{both, unsuccessful + "the user credentials were incorrect.", "check mail.smtp_username"},
		{both, "534-5.7.9 Application-specific password required. For more information, go to\r\n534 5.7.9 https://support.google.com", "only an app password"},
		{both, "535 5.7.8 Username and Password not accepted.", "2-Step Verification"},
		{both, "454 4.7.0 Temporary authentication failure", ""},
		{"AUTH XOAUTH2", "", "only OAuth sign-in (XOAUTH2)"},
		{"AUTH GSSAPI NTLM", "", "only GSSAPI, NTLM"},
		{"8BITMIME", "530 5.7.57 Client not authenticated to send mail.", "offers none"},
	} {
		mail := channelAt(t, recite(t, "220 ready", func(words []string) string {
			if words[0] == "EHLO" {
				return "250-hello\r\n250 " + c.offer
			}
			if c.refusal == "" {
				t.Errorf("%s was sent %s", c.offer, words[0])
			}
			return c.refusal
		}))
		_, err := mail.Send(t.Context(), channel.Message{ID: "m1", To: replyAddress{Version: 1, To: sam}.String(), Text: "hi"})
		wantCause(t, c.want, err, mail.trySending(t.Context(), new(channel.Finding)))
		if errors.As(err, new(channel.Permanent)) != (c.want != "") {
			t.Errorf("%v is final only if the account is at fault", err)
		}
	}
}
