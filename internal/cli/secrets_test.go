package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"earshot/internal/secret"
)

// runWithInput returns all that cmd printed.
func runWithInput(cmd *cobra.Command, input string, args ...string) (string, error) {
	var out bytes.Buffer
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetIn(strings.NewReader(input))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	cmd.PersistentFlags().AddFlagSet(rootCommand().PersistentFlags())
	cmd.SetArgs(append([]string{}, args...))
	err := cmd.Execute()
	return out.String(), err
}

func TestSecretsSetListAndRemove(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EARSHOT_DATA", dir)
	if out, err := runWithInput(secretsCommand(), "made-up value\n", "set", "A_KEY"); err != nil || strings.Contains(out, "made-up") {
		t.Fatalf("set: %q, %v", out, err)
	}
	if value, err := secret.OpenVault(dir).Get("A_KEY"); value != "made-up value" {
		t.Errorf("stored %q, %v", value, err)
	}
	out, _ := runWithInput(secretsCommand(), "", "list", "--json")
	var list struct{ Items []secret.Entry }
	if err := json.Unmarshal([]byte(out), &list); err != nil || len(list.Items) != 1 || list.Items[0].Name != "A_KEY" {
		t.Errorf("list --json: %q, %v", out, err)
	}
	for _, step := range [][2]string{
		{"list", "\nA_KEY "},
		{"list --json --data " + t.TempDir(), `{"items":[]}`},
		{"rm A_KEY", "Removed A_KEY"},
		{"list", "The vault is empty"},
	} {
		if out, err := runWithInput(secretsCommand(), "", strings.Fields(step[0])...); err != nil || !strings.Contains(out, step[1]) {
			t.Errorf("%s: %q, %v", step[0], out, err)
		}
	}
}

func TestSecretsRefusesMistakesWithoutRepeatingAValue(t *testing.T) {
	t.Setenv("EARSHOT_DATA", t.TempDir())
	for _, test := range [][3]string{
		{"set A hunter2", "", "give only the name"},
		{"set A=hunter2", "", "give only the name"},
		{"set A", "\n", "the value is empty"},
		{"rm A", "", "not set"},
		{"import -", "A=1\nhunter2\n", "nothing was imported from -: line 2"},
		{"import -", "# nothing\n", "no NAME=value line"},
	} {
		out, err := runWithInput(secretsCommand(), test[1], strings.Fields(test[0])...)
		if err == nil || !strings.Contains(err.Error(), test[2]) || strings.Contains(out+err.Error(), "hunter2") {
			t.Errorf("%s: %q, %v", test[0], out, err)
		}
	}
	if out, _ := runWithInput(secretsCommand(), "", "list"); !strings.Contains(out, "empty") {
		t.Errorf("stored: %s", out)
	}
}

func TestSecretsImportStoresValuesAndSuggestsPresets(t *testing.T) {
	dir := t.TempDir()
	vault, file := secret.OpenVault(dir), filepath.Join(dir, ".env")
	if err := vault.SetAll(map[string]string{"SAME": "1", "DB": "old"}); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte("export STRIPE_KEY='made-up'\r\nSAME=1\r\nDB=pa$WORD\r\nNONE=\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := runWithInput(secretsCommand(), "", "import", file, "--data", dir)
	report := "STRIPE_KEY  stored\nSAME        unchanged\nDB          replaced, as written: its $ was not expanded\nNONE        skipped: it is empty\n"
	section := "\n[credentials.STRIPE_KEY]\npreset = \"stripe\"\nvalue = \"vault:STRIPE_KEY\"\n"
	if err != nil || !strings.HasPrefix(out, report) || !strings.HasSuffix(out, section) {
		t.Errorf("got %s%v", out, err)
	}
	if value, err := vault.Get("DB"); value != "pa$WORD" {
		t.Errorf("stored %q, %v", value, err)
	}
}

func TestATypedValueIsOneLineOrOnePastedKey(t *testing.T) {
	for _, want := range []string{"one line", "-----BEGIN X-----\nYWJj\n-----END X-----"} {
		lines := append(strings.Split(want, "\n"), "next command")
		got, err := readTypedValue(func() (line []byte, _ error) {
			if len(lines) == 0 {
				return nil, io.EOF
			}
			line, lines = []byte(lines[0]), lines[1:]
			return line, nil
		})
		if got != want {
			t.Errorf("got %q, %v", got, err)
		}
	}
}
