package secret

import (
	"strings"
	"testing"

	"earshot/internal/redact"
)

func TestAllOfTheVaultIsHiddenButForSettings(t *testing.T) {
	t.Setenv("EARSHOT_KEY_STORE", "file")
	dir, set := t.TempDir(), new(redact.Set)
	resolver := NewResolver(dir, set)
	phrase, password := "plum tree in "+"winter", "fig-"+"1987-kiwi"

	// As from another process, after the start.
	vault := OpenVault(dir)
	if err := vault.Set("UNLOCK", phrase); err != nil {
		t.Fatal(err)
	}
	settings := map[string]string{"NODE_ENV": "development", "HOST": "localhost", "APP": "shop-frontend", "DATABASE_URL": "postgres://app:" + password + "@localhost/app"}
	if err := vault.Import(settings); err != nil {
		t.Fatal(err)
	}
	resolver.follower.check()
	<-resolver.follower.loaded

	got, _ := set.Scrubber().String(strings.Join([]string{phrase, password, "development", "localhost", "shop-frontend"}, ", "))
	if want := "[redacted:UNLOCK], [redacted:DATABASE_URL], development, localhost, shop-frontend"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
