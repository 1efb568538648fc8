package broker

import (
	"crypto/rand"
	"net/http"
	"os"
	"testing"

	"earshot/internal/config"
	"earshot/internal/secret"
)

func TestAValueInOnePasswordIsReadAgainAfterA401(t *testing.T) {
	dir, current := t.TempDir(), rand.Text()
	t.Setenv("PATH", dir)
	store := func(key string) { check(os.WriteFile(dir+"/op", []byte("#!/bin/sh\nprintf "+key), 0o700)) }
	store(rand.Text())
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer "+current {
			store(current)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}, credential(func(c *config.Credential) { c.Value = "op://vault/item/field" }),
		func(o *Options) { o.Resolve = secret.NewResolver(dir, o.Secrets).Resolve })
	r.want(r.do("GET", api+"/v1/charges", ""), " 401 ")
	r.want(r.do("GET", api+"/v1/charges", ""), " 200 ")
}
