package sandbox

import "slices"

// A Report says, in sentences for a person, what a sandbox does on this machine.
type Report struct {
	Kind    Kind
	InForce []string
	Gaps    []string
	Advice  []string // how to get more
}

// Describe reports what is in force, what is not, and how to get more.
func (s *Sandbox) Describe() Report {
	const (
		files   = "Jobs write only to their workspace and cache, and cannot read the home folder, vault, config or data folder."
		network = "The broker and the listed services are the only ways out."
	)
	r := Report{Kind: s.kind, Advice: slices.Clone(s.passedOver)}
	switch s.kind {
	case Bubblewrap:
		r.InForce = []string{files, network,
			"Each Worker has its own loopback network and /tmp, and sees only its own processes.",
			"In a folder used in place, files that hold secrets are hidden and .git is read-only."}
		r.Gaps = []string{"In a folder used in place, a job can open a file that is made or replaced while it runs; " +
			"the secrets in it are only redacted."}
	case Landlock:
		r.InForce = []string{files, network,
			"Landlock filters TCP by port only, so Earshot checks the address of each connection itself.",
			"Jobs cannot read other processes' memory or environments."}
		r.Gaps = []string{
			"Jobs share this machine's loopback ports: two cannot listen on the same one, and local programs can reach their servers.",
			"Jobs can see other processes' command lines, and the sizes and times of hidden files.",
			"In a folder used in place, nothing can be created or removed beside .git or a file that holds secrets."}
		if s.abi < abiScopes {
			r.Gaps = append(r.Gaps, "Jobs can signal your other processes; Linux 6.12 closes this.")
		}
		if len(r.Advice) == 0 {
			r.Advice = []string{`Bubblewrap closes these gaps: install it and set sandbox = "auto".`}
		}
	case Seatbelt:
		r.InForce = []string{files, "Jobs cannot reach other machines or the hub's port."}
		r.Gaps = []string{
			"Seatbelt support is untested beyond the self-test and the jobs that `earshot doctor` tries.",
			"Programs built with Go before 1.27, such as an older gh, cannot use HTTPS in a job; module downloads and $NAME_URL need none.",
			"Jobs can reach other loopback ports, and may see your other processes' arguments and environments."}
		r.Advice = []string{"For stronger confinement, put the runner in a Linux virtual machine."}
	case Off:
		r.Gaps = []string{"Jobs run unconfined: they can read every file and key that you can, and bypass the broker."}
		r.Advice = []string{`Remove sandbox = "off" from the config.`}
	}
	return r
}

// abiScopes is the first Landlock that confines signals and abstract sockets.
const abiScopes = 6
