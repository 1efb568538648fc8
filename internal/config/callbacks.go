package config

// Callbacks is the [callbacks] section.
type Callbacks struct {
	// Secret signs job callbacks. Without it, one is made and kept in the data folder.
	Secret string `toml:"secret"`
}

func (b *Callbacks) Check(c *Checker) { c.Reference("secret", &b.Secret) }
