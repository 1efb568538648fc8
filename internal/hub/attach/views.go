package attach

import "earshot/internal/hub/attach/picture"

// joined is the column scaled: the bytes of each view, one after the other.
func joined(views []picture.View) []byte {
	all := []byte{}
	for _, view := range views {
		all = append(all, view.Data...)
	}
	return all
}
