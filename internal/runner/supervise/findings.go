package supervise

import (
	"path/filepath"

	"earshot/internal/redact"
	"earshot/internal/runner/disk"
)

// A storedFinding gives [redact.Finding] the names of the spool's format.
type storedFinding struct {
	Name        string `json:"name"`
	Known       bool   `json:"known"`
	Certain     bool   `json:"certain"`
	Fingerprint string `json:"fingerprint"`
}

func saveFindings(dir string, findings []redact.Finding) error {
	var stored []storedFinding
	for _, finding := range findings {
		stored = append(stored, storedFinding(finding))
	}
	return disk.Save(filepath.Join(dir, findingsFile), stored)
}

// Findings says what was scrubbed from the output of a job that has ended.
func (s *Spool) Findings(id string) []redact.Finding {
	var stored []storedFinding
	if _, known := s.Job(id); !known || disk.Load(filepath.Join(s.jobDir(id), findingsFile), &stored) != nil {
		return nil
	}
	var findings []redact.Finding
	for _, finding := range stored {
		findings = append(findings, redact.Finding(finding))
	}
	return findings
}
