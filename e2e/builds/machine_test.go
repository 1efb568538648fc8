package builds

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

func TestTheOpeningSaysWhatIsTrueOfTheMachine(t *testing.T) {
	chromium := testenv.Program(t, "chromium")
	eachSandbox(t, func(t *testing.T, sandbox string) {
		s := newSite(t, sandbox, rig.Options{
			Config: "[workspace]\nservices = { db = '127.0.0.1:45999', queue = '/nowhere/queue.sock' }",
			Files: map[string]string{"index.html": "<h1>Hello</h1>" +
				"<script>document.title = document.querySelector('h1').offsetHeight > 20</script>"},
		})
		s.start()
		lasts := map[string]string{"bubblewrap": "Files, /tmp and background", "landlock": "/tmp is closed"}[sandbox]
		for _, phrase := range []string{runtime.GOARCH + ", go", "--no-sandbox", "No sudo", "db at 127.0.0.1:45999", "queue at", lasts} {
			if !strings.Contains(s.opening, phrase) {
				t.Errorf("%q is missing from\n%s", phrase, s.opening)
			}
		}
		if strings.Contains(s.opening, "/nowhere") || strings.Contains(s.opening, filepath.Dir(s.Home)) {
			t.Errorf("a path of the runner's is in\n%s", s.opening)
		}
		s.expect(`python3 -u -m http.server -b 127.0.0.1 0 >$TMPDIR/log 2>&1 &
			until page=$(grep -om1 'http://[0-9.:]*' $TMPDIR/log); do sleep 0.05; done
			`+chromium+` --headless --no-sandbox --screenshot=shot.png --dump-dom $page; kill $!; head -c4 shot.png`, "<title>true</title>", "PNG")
	})
}

func TestEditableInstallsLeadToTheClone(t *testing.T) {
	python := testenv.Program(t, "python3")
	for name, place := range map[string]string{"in the project": "repo/.venv", "apart": "home/envs/app"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "auto", rig.Options{Files: map[string]string{
				".gitignore":     ".venv\n*.egg-info\n__pycache__\n",
				"src/by_path.py": "V = 'old'", "lib/by_finder.py": "V = 'old'", "egg/by_egg.py": "def main(): print('old')",
			}})
			venv := filepath.Join(filepath.Dir(s.Home), place)
			if out, err := exec.Command(python, "-m", "venv", "--without-pip", venv).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			sites, _ := filepath.Glob(venv + "/lib/*/site-packages")
			rig.WriteFiles(t, sites[0], map[string]string{
				"dependency.py": "V = 'installed'", "__editable__.a.pth": s.Workspace + "/src\n",
				"__editable__.b.pth": "import __editable___b_finder\n",
				"__editable___b_finder.py": "import sys, importlib.util\nMAPPING = {'by_finder': '" + s.Workspace + "/lib/by_finder'}\n" +
					"class Finder:\n  def find_spec(name, *_):\n" +
					"    if name in MAPPING: return importlib.util.spec_from_file_location(name, MAPPING[name] + '.py')\nsys.meta_path.append(Finder)\n",
				"c.egg-link": s.Workspace + "/egg\n.", "easy-install.pth": s.Workspace + "/egg\n",
			})
			rig.WriteFiles(t, s.Workspace, map[string]string{
				"egg/c.egg-info/PKG-INFO": "Name: c\nVersion: 1\n", "egg/c.egg-info/entry_points.txt": "[console_scripts]\ntool = by_egg:main\n",
			})
			script := "#!" + venv + "/bin/python\nfrom importlib.metadata import distribution\nlist(distribution('c').entry_points)[0].load()()\n"
			if err := os.WriteFile(venv+"/bin/tool", []byte(script), 0o755); err != nil {
				t.Fatal(err)
			}
			s.Env = append(s.Env, "VIRTUAL_ENV="+venv, "PATH="+venv+"/bin:"+os.Getenv("PATH"))
			s.start()
			s.expect(`sed -i.bak s/old/fresh/ src/*.py lib/*.py egg/*.py; rm */*.bak
				python -c 'import by_path, by_finder, dependency; print(by_path.V, by_finder.V, dependency.V, end=" ")'; tool
				touch $(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/added.py; python -c 'import added'
				echo changed: $(git status --porcelain | wc -l)`, "fresh fresh installed fresh", "changed: 3")
			rig.WriteFiles(t, sites[0], map[string]string{"later.pth": s.Workspace + "/lib\n"})
			s.expect(`python -c 'import added, sys; print(sys.path)'`, "/repo/lib")
		})
	}
}

func TestEditableInstallsLeadToTheCloneOfALargerRepository(t *testing.T) {
	python := testenv.Program(t, "python3")
	s := newSite(t, "auto", rig.Options{Files: map[string]string{
		".gitignore": ".venv\n__pycache__\n", "api/src/app.py": "V = 'old'", "lib/common.py": "V = 'old'",
	}})
	top := s.Workspace
	s.Workspace += "/api"
	s.asUser(python + " -m venv --without-pip .venv; cd .venv/lib/*/site-packages; printf '%s\\n' " + top + "/api/src " + top + "/lib >a.pth")
	s.Env = append(s.Env, "VIRTUAL_ENV="+s.Workspace+"/.venv", "PATH="+s.Workspace+"/.venv/bin:"+os.Getenv("PATH"))
	s.start()
	s.expect(`sed -i.bak s/old/fresh/ src/app.py ../lib/common.py
		python -c 'import app, common; print(app.V, common.V)'; test -x .venv/bin/python`, "fresh fresh")
}
