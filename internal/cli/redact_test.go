package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/secret"
)

func TestRedactHidesPatternsTheVaultAndTheEnvironment(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DEPLOY_TOKEN", "from-the-environment")
	t.Setenv("DSN", "named-by-a-flag")
	t.Setenv("REGION", "not-a-secret")
	t.Setenv("SSH_KEY", dir)
	if err := secret.OpenVault(dir).Set("STORED", "from-the-vault"); err != nil {
		t.Fatal(err)
	}
	input := "ghp_" + strings.Repeat("a1", 18) + " from-the-environment\r\nnamed-by-a-flag not-a-secret " + dir + "\nfrom-the-vault"
	want := "[redacted:GitHub-token] [redacted:DEPLOY_TOKEN]\r\n[redacted:DSN] not-a-secret " + dir + "\n[redacted:STORED]"
	if got, err := runWithInput(redactCommand(), input, "--data", dir, "--env", "DSN"); got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRedactWarnsOfAnUnsetVariable(t *testing.T) {
	got, err := runWithInput(redactCommand(), "log\n", "--data", t.TempDir(), "--env", "hunter2")
	if err != nil || !strings.Contains(got, "hides nothing") || !strings.HasSuffix(got, "\nlog\n") || strings.Contains(got, "hunter2") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRedactPrintsNothingWithoutItsVault(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "vault.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := runWithInput(redactCommand(), "log\n", "--data", dir); got != "" || err == nil {
		t.Errorf("got %q, %v", got, err)
	}
}
