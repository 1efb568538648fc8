package runner

import (
	"sync"
	"sync/atomic"
	"time"

	"earshot/internal/runner/mcpclient"
)

const (
	// serverIdle is how long an unused server is kept, with whatever it remembers.
	serverIdle = 10 * time.Minute
	// manyServers is the count past which idle ones are closed to make room.
	manyServers = 32
)

// An openServer is one Worker's client of one MCP server.
type openServer struct {
	*mcpclient.Client
	holder, user string
	revoke       func()
	// listed says that it has listed its tools.
	listed atomic.Bool

	// The rest belongs to the pool.
	calls int
	idle  *time.Timer
}

// A serverPool owns every client. One is closed once it has been dropped and its
// last call is over, so that a task can still be cancelled after its Worker's end.
type serverPool struct {
	mu      sync.Mutex
	open    map[string]*openServer
	closing sync.WaitGroup
	// needs outlasts the clients that found it out.
	needs loginNeeds
}

// use returns a holder's server, or nil.
func (p *serverPool) use(holder string) *openServer {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.open[holder]
	if s != nil {
		s.calls++
		s.idle.Stop()
	}
	return s
}

// add is use for a new server, unless another call has added one meanwhile.
func (p *serverPool) add(s *openServer) *openServer {
	p.drop(func(other *openServer) bool { return other.calls == 0 && len(p.open) >= manyServers })
	p.mu.Lock()
	defer p.mu.Unlock()
	if first := p.open[s.holder]; first != nil {
		p.close(s)
		s = first
	} else {
		p.open[s.holder] = s
		s.idle = time.AfterFunc(serverIdle, func() { p.drop(func(other *openServer) bool { return other == s && s.calls == 0 }) })
	}
	s.calls++
	s.idle.Stop()
	return s
}

func (p *serverPool) release(s *openServer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch s.calls--; {
	case s.calls > 0:
	case p.open[s.holder] == s:
		s.idle.Reset(serverIdle)
	default:
		p.close(s)
	}
}

// drop gives the chosen servers no further calls.
func (p *serverPool) drop(chosen func(*openServer) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for holder, s := range p.open {
		if !chosen(s) {
			continue
		}
		delete(p.open, holder)
		if s.idle.Stop(); s.calls == 0 {
			p.close(s)
		}
	}
}

func (p *serverPool) retire(user string) { p.drop(func(s *openServer) bool { return s.user == user }) }

func (p *serverPool) close(s *openServer) {
	p.closing.Go(func() {
		s.Close()
		s.revoke()
	})
}

// closeAll returns once every process is gone. No call may be under way.
func (p *serverPool) closeAll() {
	p.drop(func(*openServer) bool { return true })
	p.closing.Wait()
}
