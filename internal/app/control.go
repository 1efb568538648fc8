package app

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"earshot/internal/datadir"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

// serve lets the user of a runner that is apart from its hub reload it. Its loopback
// address and token are in the data folder, which nobody else reads, and no job.
func (r *reloader) serve() (stop func() error, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen for `earshot reload`: %w", err)
	}
	token, routes := "earshot_"+strings.ToLower(rand.Text()), http.NewServeMux()
	r.Secrets.Add("RELOAD_TOKEN", token)
	routes.HandleFunc("POST /reload", func(w http.ResponseWriter, req *http.Request) {
		if subtle.ConstantTimeCompare([]byte(req.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			api.WriteError(w, record.Forbidden("only this runner's own user may reload it"))
			return
		}
		done, err := r.reload(req.Context(), req.URL.Query().Get("file"))
		if err != nil {
			api.WriteError(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(done)
	})
	if err := r.Data.Write(datadir.RunnerControl, "http://"+listener.Addr().String()+" "+token); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It ends with Shutdown.
	return func() error {
		return errors.Join(os.RemoveAll(r.Data.Path(datadir.RunnerControl)), server.Shutdown(context.Background()))
	}, nil
}
