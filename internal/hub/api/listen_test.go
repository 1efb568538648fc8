package api

import (
	"testing"

	"earshot/internal/config"
)

func TestPlainHTTPNeedsLoopbackOrConsent(t *testing.T) {
	for listen, local := range map[string]bool{"127.0.0.1:1": true, "[::1]:1": true, ":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "": false} {
		if _, err := listenAddress(listen, config.Hub{}); (err == nil) != local {
			t.Errorf("%q: %v", listen, err)
		}
		for _, settings := range []config.Hub{{PlainHTTP: true}, {TLSCert: "cert.pem"}} {
			if _, err := listenAddress(listen, settings); err != nil {
				t.Errorf("%q with %+v: %v", listen, settings, err)
			}
		}
	}
}
