// Package upgrade opens data folders that earlier versions wrote.
//
// Each folder under testdata is one version's: its files, and what its API
// answered. Never change one. To add this version's:
//
//	EARSHOT_UPGRADE_RECORD=v0.2 go test ./e2e/upgrade -run Record
//
// Each vault.key was made for its folder, and guards one harmless sentence.
package upgrade
