package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// On Linux a loopback port is open to a job only if a tool's settings name it as
// a package host, so these name both hubs. The mirror shows that such a port opens.
func TestAJobReachesNoneOfItsRunnersHubs(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	listen := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") }))
		t.Cleanup(server.Close)
		return server.URL
	}
	first, second, mirror := startHub(t, rig.Options{}), listen(), listen()
	settings := "GOPROXY=" + strings.Join([]string{first.URL, second, mirror}, ",")
	newLaptop(t, first, "laptop", rig.Options{Env: []string{settings}}).dial(first.URL+"/", "--hub", second)

	id := first.StartJob(fmt.Sprintf(`try() { if curl -fso /dev/null "$2/healthz"; then echo "$1 open"; else echo "$1 closed"; fi; }
		try first %s; try second %s; try mirror %s`, first.URL, second, mirror))
	first.AwaitJob(id)
	if got, want := first.Output(id), "first closed\nsecond closed\nmirror open\n"; got != want {
		t.Errorf("the job found:\n%swant:\n%s", got, want)
	}
}
