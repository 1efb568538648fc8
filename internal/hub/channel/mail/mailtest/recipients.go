package mailtest

import (
	"strings"

	"github.com/emersion/go-smtp"
)

// Nobody is the local part for which the SMTP server takes no mail.
const Nobody = "nobody"

func checkRecipient(to string) error {
	if strings.HasPrefix(to, Nobody+"@") {
		return &smtp.SMTPError{Code: 550, EnhancedCode: smtp.EnhancedCode{5, 1, 1}, Message: "No such user"}
	}
	return nil
}

// Unread counts the accepted mails that [Server.WaitSent] has not returned.
func (s *Server) Unread() int { return len(s.sent) }
