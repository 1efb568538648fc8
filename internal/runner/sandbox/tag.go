package sandbox

import "math/rand/v2"

// A Tag says to which machine a process belongs, and to which job in it.
//
// It is kept as the soft limit on file locks, which Linux has long ignored. Every
// descendant inherits that, whatever it does with its session, its parent and its
// environment, and no job needs a process of its own to adopt its orphans.
type Tag uint64

const (
	jobBits = 28
	// tagBit keeps tags apart from limits that someone has set.
	tagBit = 1 << 62
)

// NewTag returns the tag of a new machine, which its own processes have.
func NewTag() Tag { return (tagBit | rand.N[Tag](tagBit)).Machine() }

// NewJob returns a tag for a job in this machine.
func (t Tag) NewJob() Tag { return t.Machine() + 1 + rand.N[Tag](1<<jobBits-1) }

// Machine returns the tag of a job's machine.
func (t Tag) Machine() Tag { return t >> jobBits << jobBits }
