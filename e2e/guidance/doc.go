// Package guidance tests that the user's AGENTS.md files, skills and commands reach a Worker.
package guidance
