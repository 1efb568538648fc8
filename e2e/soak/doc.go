// Package soak runs seeded traffic through the built binary while it is killed
// again and again, and then has package check judge the outcome.
//
//	EARSHOT_SOAK_KILLS    how many times it is killed; 30 by default
//	EARSHOT_SOAK_SEED     the seed of the traffic and the faults; 1 by default
//	EARSHOT_SOAK_MUTANTS  if set, builds that each lack a guard must fail the check
//
// The seed fixes what is sent and when the kills fall. What Earshot is doing at
// that moment is up to the machine, so two runs are never quite the same.
package soak
