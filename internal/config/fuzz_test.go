package config_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/testenv"
)

func FuzzAFileIsReadOrRefusedByName(f *testing.F) {
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs", "*.md"))
	example := regexp.MustCompile("(?s)```toml\n(.*?)```")
	for _, page := range pages {
		text, _ := os.ReadFile(page)
		for _, match := range example.FindAllSubmatch(text, -1) {
			f.Add(match[1])
		}
	}
	f.Add([]byte("\xff\xfe[\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		cfg, err := app.Schema().Parse("fuzzed.toml", text)
		if err == nil && cfg == nil || err != nil && !strings.Contains(err.Error(), "fuzzed.toml") {
			t.Errorf("got %v and the error %v", cfg, err)
		}
	})
}

func FuzzTheNextRunIsLater(f *testing.F) {
	f.Add("0 9 * * mon-fri", "", uint8(0), uint32(1_900_000_000))
	f.Add("*/7 2 29 2,3 *", "", uint8(1), uint32(1_901_150_000))
	f.Add("@monthly", "", uint8(2), uint32(0))
	f.Add("", "2030-01-31 09:00", uint8(3), uint32(1_800_000_000))
	zones := []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"}
	f.Fuzz(func(t *testing.T, cron, at string, zone uint8, seconds uint32) {
		timing, after := config.Timing{Cron: cron, At: at, Zone: zones[int(zone)%len(zones)]}, time.Unix(int64(seconds), 0)
		next, err := timing.Next(after)
		if err == nil && !next.After(after) && (cron != "" || !next.IsZero()) {
			t.Errorf("%+v runs at %v, which is not after %v", timing, next, after)
		}
	})
}
