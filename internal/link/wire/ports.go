package wire

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
)

// Ports returns the ports at which hubs with these URLs listen, once each. The
// host is not looked at, as any name may lead to this machine.
func Ports(hubs ...string) (ports []int) {
	usual := map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443"}
	for _, address := range hubs {
		hub, err := url.Parse(address)
		if err != nil {
			continue
		}
		if port, _ := strconv.Atoi(cmp.Or(hub.Port(), usual[hub.Scheme])); port > 0 && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}
