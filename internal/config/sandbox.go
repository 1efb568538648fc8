package config

// Sandbox names the sandbox that jobs run in. Empty means "auto".
type Sandbox string

func (s *Sandbox) Check(c *Checker) {
	c.oneOf("", string(*s), "auto", "bubblewrap", "landlock", "seatbelt", "off")
}

// Broker is the [broker] section. With a Socket, the broker is a process of its
// own: `earshot broker` listens there, and a runner connects there.
type Broker struct {
	Socket string `toml:"socket"`
	Token  string `toml:"token"`
}

func (b *Broker) Check(c *Checker) {
	b.Socket = c.path(b.Socket)
	c.Reference("token", &b.Token)
	if (b.Socket == "") != (b.Token == "") {
		c.Fail("", `needs both a socket and a token, such as socket = "/run/earshot/control.sock" and token = "env:EARSHOT_BROKER_TOKEN"`)
	}
}
