package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// shareTmp returns the arguments that make a Worker's folder the machine's /tmp.
//
// Whatever the machine shows of the host's /tmp needs a mount point in that
// folder, and bubblewrap would follow a link that a job left there. So only the
// first name of each such path lies in the folder, is made here, and is covered
// at once. Nothing can swap it meanwhile: the Worker's other sandboxes do not see
// the folder, and in an older machine it is a mount point too (see [Shape.Pins]).
func shareTmp(p *Plan) ([]string, error) {
	parent, err := os.OpenRoot(filepath.Dir(p.Tmp))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	name := filepath.Base(p.Tmp)
	if err := parent.Chmod(name, 0o700); err != nil {
		return nil, err
	}
	args := []string{"--bind", p.Tmp, "/tmp"}
	for _, top := range p.Shape.InTmp {
		host, point := filepath.Join("/tmp", top), filepath.Join(name, top)
		info, err := os.Lstat(host)
		if err != nil {
			return nil, err
		}
		if err := makeLike(parent, point, info, p.View.Links[host]); err != nil {
			return nil, err
		}
		if info.IsDir() {
			args = append(args, "--tmpfs", host)
		}
	}
	return args, nil
}

// makeLike sees to it that name is a folder, a link to target or else a plain file, as model is.
func makeLike(root *os.Root, name string, model fs.FileInfo, target string) error {
	isLink := model.Mode()&fs.ModeSymlink != 0
	// A mount point that is removed is lost to an older machine as well.
	if info, err := root.Lstat(name); err == nil && !isLink && (info.IsDir() || info.Mode().IsRegular()) && info.IsDir() == model.IsDir() {
		return nil
	}
	switch err := root.RemoveAll(name); {
	case err != nil:
		return err
	case isLink:
		return root.Symlink(target, name)
	case model.IsDir():
		return root.Mkdir(name, 0o700)
	}
	return root.WriteFile(name, nil, 0o600)
}

// checkTmp runs in the machine. A job from before machines could have swapped the folder while it was mounted.
func checkTmp(p *Plan) error {
	_, covered := p.View.Rules["/tmp"]
	if want := p.Shape.Stamps[p.Tmp]; stamp(p.Tmp) != want || !covered && stamp("/tmp") != want {
		return errors.New("the folder of temporary files was replaced while the sandbox started; try again")
	}
	return nil
}
