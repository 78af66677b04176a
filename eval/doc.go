// Package eval measures whether a skill helps. It runs one recorded step, or a
// suite of cases, many times with each variant of its skills, and compares the pass rates.
//
// PlanStep and PlanSuite check an eval, Plan.Start stores it, and Eval.Run runs its trials.
// Resume opens one that has trials left, and ReadReport gives the result of any.
// PlanImprovement plans a search for a better version of a skill, whose stages are such evals.
// The package prints nothing and reads no config.
package eval
