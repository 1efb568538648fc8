package broker

import "context"

// Exposed implements [Control].
func (b *Broker) Exposed(_ context.Context, holders []string) (exposed []string, _ error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, holder := range holders {
		if lease := b.state.Leases[holder]; b.state.Outside[holder] || lease != nil && lease.Read {
			exposed = append(exposed, holder)
		}
	}
	return exposed, nil
}
