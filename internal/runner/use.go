package runner

import (
	"log/slog"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"earshot/internal/config"
	"earshot/internal/disk"
	"earshot/internal/runner/workspace"
)

const useVersion = 1

// A Use is what the runner of a data folder works on, or last did. It is for commands on the same machine.
type Use struct {
	Version int `json:"version"`
	// File is its configuration, and Flag the folder of --workspace.
	File string `json:"file"`
	Flag string `json:"flag,omitempty"`
	// Folders begins with the default workspace.
	Folders []Folder `json:"folders"`
	Running bool     `json:"-"`
}

// A Folder is a workspace's name and path.
type Folder struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

func usePath(dataDir string) string { return filepath.Join(dataDir, "runner", "use.json") }

func foldersOf(sources []workspace.Source) (folders []Folder) {
	for _, source := range sources {
		folders = append(folders, Folder{source.Name, source.Path})
	}
	return folders
}

// noteUse does not fail, as a runner on a full disk must still start.
func (r *Runner) noteUse() {
	use := Use{Version: useVersion, Folders: foldersOf(r.workspaces.Sources())}
	use.File, _ = filepath.Abs(r.options.Config.Path)
	if r.options.Workspace != "" {
		use.Flag = use.Folders[0].Path
	}
	if err := disk.Save(usePath(r.options.DataDir), use); err != nil {
		slog.Warn("could not note the workspaces for `earshot workspaces`", "error", err)
	}
}

// UseOf returns the zero Use if no runner has left word in the data folder.
func UseOf(dataDir string) (use Use) {
	if disk.Load(usePath(dataDir), &use) != nil || use.Version != useVersion || len(use.Folders) == 0 {
		return Use{}
	}
	lock := flock.New(lockPath(dataDir), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	use.Running = !free && err == nil
	return use
}

// Folders returns the workspaces of a runner that would start here with this configuration.
func Folders(c *config.Config) ([]Folder, error) {
	sources, err := findSources(c, "")
	return foldersOf(sources), err
}
