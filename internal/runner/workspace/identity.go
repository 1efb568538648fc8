package workspace

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
)

// identify takes a folder, where in its repository it lies, and that one's remotes. The main one is origin, or else the first.
func identify(path, prefix string, all []remote) link.Identity {
	id := link.Identity{Folder: fmt.Sprintf("%s-%.4x", record.Line(filepath.Base(path), 40), sha256.Sum256([]byte(path)))}
	for _, r := range all {
		if r.Repo != "" && (id.Code == "" || r.name == "origin") {
			id.Code = strings.TrimRight(r.Server+"/"+strings.ToLower(r.Repo)+"//"+prefix, "/")
		}
	}
	return id
}
