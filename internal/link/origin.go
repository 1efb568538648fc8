package link

import (
	"strings"

	"earshot/internal/lazy"
)

// An Origin is the repository behind a git remote.
type Origin struct {
	// Server is the host name in its address, in lower case.
	Server string `json:"server"`
	Repo   string `json:"repo"`
}

var brand = lazy.Regexp(`github|gitlab|bitbucket|codeberg`)

// Brand is the code host that a server's name gives away, as does an alias for SSH such as "github-work". It may be empty.
func (o Origin) Brand() string { return brand().FindString(o.Server) }

// A CodeHost says where a repository is, as two hosts can each have one of the same name. Either part may be unknown.
type CodeHost struct {
	// Name is that of its channel.
	Name   string `json:"name,omitempty"`
	Server string `json:"server,omitempty"`
}

// A Fit is how sure it is that a remote is the one that is meant.
type Fit int

// The fits, from worst to best.
const (
	OtherRepo Fit = iota
	OtherHost
	SameName
	SameBrand
	SameServer
)

// Fit compares a remote with a repository on a host.
func (o Origin) Fit(repo string, host CodeHost) Fit {
	switch {
	case repo == "" || !strings.EqualFold(o.Repo, repo):
		return OtherRepo
	case host.Server != "" && o.Server == host.Server:
		return SameServer
	case host.Name == "" || o.Brand() == "":
		return SameName
	case o.Brand() == host.Name:
		return SameBrand
	}
	return OtherHost
}
