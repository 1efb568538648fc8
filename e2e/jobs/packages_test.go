package jobs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

func TestAnArchiveIsDownloadedOnceWithNoConfiguration(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	var sent atomic.Int64
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			fmt.Fprint(w, "copy ", sent.Add(1))
		}
	}))
	defer registry.Close()
	w := rig.Start(t, rig.Options{Env: []string{"npm_config_registry=" + registry.URL}})
	for range 2 {
		// The comment makes the job wait for npm's settings.
		job := w.StartJob(`curl -sS --noproxy "" -x "$HTTPS_PROXY" ` + registry.URL + "/pad/-/pad-1.0.0.tgz # npm")
		if w.AwaitJob(job); !strings.Contains(w.Output(job), "copy 1") {
			t.Errorf("a job got %q", w.Output(job))
		}
	}
}
