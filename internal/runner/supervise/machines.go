package supervise

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"earshot/internal/runner/parcel"
	"earshot/internal/runner/sandbox"
)

// maxTries bounds how often one job finds its machine ending.
const maxTries = 5

func (s *Spool) allMachines() []*machine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.machines)
}

// machinesOf returns a holder's machines, the oldest first. All but the last only finish their jobs.
func (s *Spool) machinesOf(holder string) []*machine {
	return slices.DeleteFunc(s.allMachines(), func(m *machine) bool { return m.Holder != holder })
}

// Shape returns that of a holder's machine, or nil.
func (s *Spool) Shape(holder string) *sandbox.Shape {
	if all := s.machinesOf(holder); len(all) > 0 {
		return all[len(all)-1].Shape
	}
	return nil
}

// startInMachine fills a claimed folder and hands the job to a keeper. After an error, nothing has run.
func (s *Spool) startInMachine(dir string, spec Spec) error {
	m, lacks, err := s.machineFor(spec)
	if err != nil {
		return err
	}
	spec.Notice = strings.TrimSpace(spec.Notice + " " + s.noticeOf(m, lacks))
	o := newOrder(spec)
	o.Mark, o.Tag = "", m.Tag.NewJob()
	fifos, err := fillJobDir(dir, o.header)
	defer parcel.Close(fifos)
	if err != nil {
		return err
	}
	// A keeper answers before it starts the command.
	switch r, _, err := m.ask(call{Ask: callRun, Dir: dir, Spec: o.Spec, Tag: o.Tag, Lacks: lacks}, fifos[0], fifos[1]); {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil // it may have run, and now reads as interrupted
	case r.Closed:
		m.retired.Store(true)
		return errMachineEnds
	default:
		return err
	}
}

// noticeOf says what a job would be surprised by, and says each thing once.
func (s *Spool) noticeOf(m *machine, lacks []string) string {
	if s.displaced[m.Holder] {
		delete(s.displaced, m.Holder)
		return "The sandbox was made anew, as Earshot or what it must hide has changed. " +
			"Background processes have ended, and servers of earlier jobs are out of reach; start them again."
	}
	if len(lacks) == 0 || slices.Equal(lacks, m.lacked) {
		return ""
	}
	m.lacked = lacks
	return fmt.Sprintf("What is new or was replaced shows only once no other job or background process runs: %.300s.",
		strings.Join(lacks, ", "))
}

// machineFor returns the machine that hides all that a new one would, and makes one if there is none.
func (s *Spool) machineFor(spec Spec) (_ *machine, lacks []string, err error) {
	for _, m := range slices.Backward(s.machinesOf(spec.Holder)) {
		safe, lacks := m.Shape.Serves(spec.Plan.Shape)
		switch {
		case m.ending.Load():
		case m.Life < spec.Life:
			m.end()
		case safe && !m.retired.Load() && (len(lacks) == 0 || m.busy()):
			return m, lacks, nil
		case !m.busy():
			m.end()
		default:
			s.retire(m, spec.Plan.Shape)
		}
		if m.ending.Load() {
			return nil, nil, errMachineEnds
		}
	}
	m, err := s.makeMachine(spec)
	return m, nil, err
}

// retire lets the jobs of a machine finish beside its successor, if that can be made safely meanwhile.
func (s *Spool) retire(m *machine, successor *sandbox.Shape) {
	if !m.retired.Swap(true) {
		s.displaced[m.Holder] = true
	}
	if _, _, err := m.ask(call{Ask: callRetire}); err != nil || !m.Shape.Pins(successor) {
		m.end()
	}
}

// EndMachines stops a holder's jobs and background processes. That goes on
// whatever becomes of this process, and [Spool.AwaitEnding] waits for it.
func (s *Spool) EndMachines(holder string) error {
	s.claims.Lock()
	defer s.claims.Unlock()
	delete(s.displaced, holder)
	for _, m := range s.machinesOf(holder) {
		m.end()
	}
	_, _, err := s.State() // a closed spool has let go of its machines
	return err
}

// AwaitEnding returns once nothing is left of those of a holder's machines that are ending.
func (s *Spool) AwaitEnding(holder string) {
	for _, m := range s.machinesOf(holder) {
		if !m.ending.Load() {
			continue
		}
		select {
		case <-m.gone:
		case <-time.After(callWait):
			m.kill()
		}
	}
}

// Residents returns the holders that have a machine.
func (s *Spool) Residents() (holders []string) {
	for _, m := range s.allMachines() {
		if !m.ending.Load() {
			holders = append(holders, m.Holder)
		}
	}
	return holders
}

// Busy reports whether any process runs in a machine of the holder.
func (s *Spool) Busy(holder string) bool {
	return slices.ContainsFunc(s.machinesOf(holder), (*machine).busy)
}

// Ports returns the TCP ports on which the processes in a holder's machines listen, in order.
func (s *Spool) Ports(holder string) (ports []int, err error) {
	for _, m := range s.machinesOf(holder) {
		r, _, err := m.ask(call{Ask: callPorts})
		if err != nil && !errors.Is(err, errMachineEnds) {
			return nil, err
		}
		ports = append(ports, r.Ports...)
	}
	slices.Sort(ports)
	return slices.Compact(ports), nil
}

// Dial connects to one of [Spool.Ports].
func (s *Spool) Dial(holder string, port int) (net.Conn, error) {
	failure := sandbox.ErrNoServer
	for _, m := range slices.Backward(s.machinesOf(holder)) {
		switch _, sockets, err := m.ask(call{Ask: callDial, Port: port}); {
		case len(sockets) == 1:
			defer sockets[0].Close()
			return net.FileConn(sockets[0])
		case err != nil && !errors.Is(err, errMachineEnds):
			failure = err
		}
	}
	return nil, failure
}
