package scripts

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

func TestLinksInAReleaseLeadToFilesInIt(t *testing.T) {
	checkout := os.DirFS("..")
	read := func(name string) string {
		text, err := fs.ReadFile(checkout, name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, list, _ := strings.Cut(read("scripts/dist.sh"), "git ls-files ")
	list, _, _ = strings.Cut(list, "|")
	packed := map[string]bool{}
	for root := range strings.FieldsSeq(list) {
		// Like git, this passes over a name that the checkout lacks.
		_ = fs.WalkDir(checkout, root, func(name string, _ fs.DirEntry, err error) error {
			if err == nil {
				packed[name] = true
			}
			return err
		})
	}
	if !packed["README.md"] {
		t.Fatalf("the archive has only %v", packed)
	}
	relativeLink := regexp.MustCompile(`\]\(([\w./-]+)[#)]`)
	codeBlock := regexp.MustCompile("(?ms)^```.*?^```")
	for name := range packed {
		if path.Ext(name) != ".md" {
			continue
		}
		for _, link := range relativeLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(read(name), ""), -1) {
			if !packed[path.Join(path.Dir(name), link[1])] {
				t.Errorf("%s links to %s, which the archive lacks", name, link[1])
			}
		}
	}
}
