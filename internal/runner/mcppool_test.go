package runner

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/runner/mcpclient"
)

func TestServersAreClosedWhenIdleOrManyButNeverInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := serverPool{open: map[string]*openServer{}}
		var closed atomic.Int32
		add := func(user string) *openServer {
			return pool.add(&openServer{Client: mcpclient.New(mcpclient.Options{}), holder: user, user: user, revoke: func() { closed.Add(1) }})
		}
		expect := func(when string, want int32) {
			t.Helper()
			if synctest.Wait(); closed.Load() != want {
				t.Fatalf("%s, %d were closed; want %d", when, closed.Load(), want)
			}
		}
		busy := add("busy")
		pool.release(add("idle"))
		time.Sleep(serverIdle)
		expect("after a while", 1)
		pool.retire("busy")
		expect("at its Worker's end", 1)
		pool.release(busy)
		expect("after its last call", 2)
		for i := range 2 * manyServers {
			pool.release(add(fmt.Sprint(i)))
		}
		expect("with too many", 2+manyServers)
		pool.closeAll()
		expect("at the end", 2+2*manyServers)
	})
}
