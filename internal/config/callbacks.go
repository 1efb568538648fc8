package config

// Callbacks is the [callbacks] section.
type Callbacks struct {
	// Secret signs job callbacks. Without it, one is made and kept in the data folder.
	Secret string `toml:"secret"`
}

func (b *Callbacks) settle(c *checker) { c.reference("secret", b.Secret) }
