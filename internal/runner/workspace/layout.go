package workspace

// A Layout is which of the user's folders are worked on, and which are not.
type Layout struct {
	// Sources begins with the default one.
	Sources []Source
	// Hidden has the real paths that are kept from Workers even inside a workspace.
	Hidden []string
}

// Arrange puts a layout in force. Clones stay as they are, those of a workspace that it lacks too.
func (m *Manager) Arrange(layout Layout) {
	m.layout.Store(&layout)
	for _, source := range layout.Sources {
		m.Keys(source.Path)
	}
}

// Sources returns the workspaces, the default one first.
func (m *Manager) Sources() []Source { return m.layout.Load().Sources }

func (m *Manager) hiddenPaths() []string { return m.layout.Load().Hidden }
