package eval

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop"
)

// The limits of one eval.
const (
	defaultTrials  = 10
	maxTrials      = 100_000
	maxCells       = 5_000
	maxConcurrency = 1_000
)

// recorded is the variant that leaves a step's skills as they are.
const recorded = "recorded"

// Arm is a variant as a user asks for it: the skills that the tested steps must
// use and those that they may, in place of all their own.
type Arm struct {
	Name          string
	Skills, Offer []string
}

// ParseArm reads NAME=SKILLS, where a skill led by "offer:" is only offered. "recorded" alone is its own name.
func ParseArm(text string) (Arm, error) {
	name, list, ok := strings.Cut(text, "=")
	if text == recorded {
		list, ok = recorded, true
	}
	if !ok || strings.TrimSpace(name) == "" {
		return Arm{}, fmt.Errorf(
			"--variant %s: write a name, `=` and its skills, as in --variant new=house-style or --variant none=",
			text,
		)
	}
	return newArm(name, strings.Split(list, ",")), nil
}

func newArm(name string, refs []string) Arm {
	a := Arm{Name: strings.TrimSpace(name)}
	for _, ref := range refs {
		if ref, offered := strings.CutPrefix(strings.TrimSpace(ref), "offer:"); offered {
			a.Offer = append(a.Offer, strings.TrimSpace(ref))
		} else if ref != "" {
			a.Skills = append(a.Skills, ref)
		}
	}
	return a
}

func (a Arm) isRecorded() bool { return slices.Contains(a.Skills, recorded) }

// from makes the arm's relative paths start at dir.
func (a Arm) from(dir string) Arm {
	resolve := func(refs []string) []string {
		refs = slices.Clone(refs)
		for i, ref := range refs {
			if ref == "." || ref == ".." || strings.Contains(ref, "/") && !filepath.IsAbs(ref) && ref[0] != '~' {
				refs[i] = filepath.Join(dir, ref)
			}
		}
		return refs
	}
	return Arm{a.Name, resolve(a.Skills), resolve(a.Offer)}
}

// Request is what the command line says of an eval. It wins over a suite's file.
type Request struct {
	// Dir is where the paths in Variants start.
	Dir      string
	Variants []Arm
	// Executors are each tried on the tested steps. Bindings binds other steps and roles.
	Executors []string
	Bindings  map[string]string
	// Trials is per case, variant and executor; zero means the default.
	Trials      int
	Seed        uint64
	Setup       string
	Budget      loop.Budget
	Concurrency int
	// Shell lets the agent of a skill's own evals run commands.
	Shell bool
}

func (r Request) arms() []Arm {
	arms := slices.Clone(r.Variants)
	for i := range arms {
		arms[i] = arms[i].from(r.Dir)
	}
	return arms
}

// Draft is an eval that has been checked, and of which nothing is written yet.
type Draft struct {
	Design
	Warnings []string

	project *loop.Project
	// plans has one for each cell, and origins a way to store each starting point.
	plans   []*loop.Plan
	origins []func(dir string) error
}

func newDraft(p *loop.Project, kind, name, subject string, r Request) *Draft {
	var suffix [3]byte
	_, _ = rand.Read(suffix[:]) // It never fails.
	now := time.Now().UTC()
	name = strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' || c == '_' {
			return c
		}
		return '-'
	}, strings.ToLower(name))
	d := &Draft{project: p, Design: Design{
		Format:    Format,
		Kind:      kind,
		Subject:   subject,
		StartedAt: now.Truncate(time.Millisecond),
		Seed:      r.Seed,
		Rounds:    cmp.Or(r.Trials, defaultTrials),
		EvalID: fmt.Sprintf("%s-%s-%x",
			cmp.Or(strings.Trim(name[:min(len(name), 60)], "-"), "eval"), now.Format("20060102150405"), suffix),
	}}
	d.Limit(r.Budget, r.Concurrency)
	return d
}

// Limit changes the budget, and the concurrency unless that is zero.
func (d *Design) Limit(b loop.Budget, concurrency int) {
	if b.USD != nil {
		d.Budget.USD = *b.USD
	}
	if b.Tokens != nil {
		d.Budget.Tokens = *b.Tokens
	}
	if b.Time != nil {
		d.Budget.TimeMs = b.Time.Milliseconds()
	}
	d.Concurrency = min(cmp.Or(concurrency, d.Concurrency, 1), maxConcurrency)
}

// planner plans a case with some bindings.
type planner func(c *Case, b loop.Bindings) (*loop.Plan, error)

// cross plans every cell, and reports each fault once.
func (d *Draft) cross(arms []Arm, r Request, plan planner) error {
	executors := r.Executors
	if len(executors) == 0 {
		executors = []string{""}
	}
	if err := d.checkSize(arms, executors); err != nil {
		return err
	}
	var faults []error
	for _, id := range executors {
		for _, arm := range arms {
			for i := range d.Cases {
				c := &d.Cases[i]
				pl, err := plan(c, bindings(c.Tested, arm, id, r.Bindings))
				if err == nil {
					err = d.checkMetered(pl)
					d.warn(pl.Warnings...)
				}
				if err != nil &&
					!slices.ContainsFunc(
						faults, func(seen error) bool { return errors.Unwrap(seen).Error() == err.Error() },
					) {
					faults = append(faults, fmt.Errorf("%s: %w", cellName(c.Name, arm.Name, id), err))
				}
				d.Cells, d.plans = append(
					d.Cells, Cell{Case: c.Name, Variant: arm.Name, Executor: id},
				), append(
					d.plans,
					pl,
				)
			}
		}
	}
	return errors.Join(faults...)
}

func cellName(kase, variant, executor string) string {
	if kase == "" {
		return fmt.Sprintf("variant %q", label(variant, executor))
	}
	return fmt.Sprintf("case %q, variant %q", kase, label(variant, executor))
}

func (d *Draft) checkSize(arms []Arm, executors []string) error {
	for i, arm := range arms {
		switch {
		case slices.ContainsFunc(arms[:i], func(other Arm) bool { return other.Name == arm.Name }):
			return fmt.Errorf("two variants are named %q; give one several skills as %s=a,b", arm.Name, arm.Name)
		case arm.isRecorded() && len(arm.Skills)+len(arm.Offer) > 1:
			return fmt.Errorf(
				"variant %q: `recorded` stands for all of a step's skills, so it takes no others beside it; name each skill",
				arm.Name,
			)
		}
	}
	for i, id := range executors {
		if slices.Contains(executors[:i], id) {
			return fmt.Errorf("executor %q is named twice", id)
		}
	}
	switch cells := len(arms) * len(executors) * len(d.Cases); {
	case cells > maxCells:
		return fmt.Errorf("cases, variants and executors make %d combinations, over the limit of %d", cells, maxCells)
	case d.Rounds > maxTrials/cells:
		return fmt.Errorf("%d trials for each of %d combinations are over the limit of %d in one eval",
			d.Rounds, cells, maxTrials)
	}
	return nil
}

func bindings(tested []string, arm Arm, executor string, others map[string]string) loop.Bindings {
	b := loop.Bindings{Executors: map[string]string{}, Skills: map[string][]string{}, Offer: map[string][]string{}}
	for key, id := range others {
		b.Executors[key] = id
	}
	for _, id := range tested {
		if executor != "" {
			b.Executors[id] = executor
		}
		if !arm.isRecorded() {
			b.Skills[id], b.Offer[id] = arm.Skills, arm.Offer
		}
	}
	return b
}

// checkMetered refuses a budget that an executor gives no means to hold.
func (d *Draft) checkMetered(pl *loop.Plan) error {
	for _, s := range pl.Steps {
		if ex := d.project.Executors[s.Resolved]; ex != nil {
			if err := metered(d.Budget, s.Resolved, ex.Capabilities().Cost, ex.Capabilities().Tokens); err != nil {
				return err
			}
		}
	}
	return nil
}

func metered(b journal.Budget, id string, cost, tokens bool) error {
	switch {
	case !tokens && (b.Tokens > 0 || b.USD > 0 && !cost):
		return fmt.Errorf("the budget cannot be held: executor %q reports neither tokens nor cost, so budget time", id)
	case !cost && b.USD > 0:
		return fmt.Errorf(
			"the budget in usd cannot be held: executor %q reports no cost; give it `prices` in vernier.config.json, or budget tokens",
			id,
		)
	}
	return nil
}

func (d *Draft) warn(warnings ...string) {
	for _, w := range warnings {
		if !slices.Contains(d.Warnings, w) {
			d.Warnings = append(d.Warnings, w)
		}
	}
}

// Create pins every tree, loop and skill in the eval's folder, and holds the
// eval until it is closed. If it fails, it leaves nothing behind.
func (d *Draft) Create() (_ *Eval, err error) {
	e := &Eval{Design: d.Design, Dir: folder(d.project.Root(), d.EvalID), project: d.project}
	if err := errors.Join(d.project.MakeRoot(), os.MkdirAll(e.ledger(), 0o700)); err != nil {
		return nil, fmt.Errorf("cannot make the eval's folder: %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, e.Close(), os.RemoveAll(e.Dir))
		}
	}()
	if e.lock, err = journal.Acquire(e.Dir); err != nil {
		return nil, err
	}
	for i, store := range d.origins {
		if err := store(originDir(e.Dir, i)); err != nil {
			return nil, err
		}
	}
	for i, pl := range d.plans {
		bound, err := pl.Pin(cellDir(e.Dir, i))
		if err != nil {
			return nil, err
		}
		cell := &e.Cells[i]
		cell.Skills = []Skill{}
		for _, id := range e.CaseOf(Trial{Case: cell.Case}).Tested {
			for n, pin := range slices.Concat(bound[id].Skills, bound[id].Offered) {
				cell.Skills = addSkill(cell.Skills,
					Skill{Name: pin.Name, Digest: pin.Digest, Offered: n >= len(bound[id].Skills)})
			}
		}
	}
	if err := writeJSON(filepath.Join(e.Dir, designFile), e.Design); err != nil {
		return nil, err
	}
	return e, e.Save(e.Report(nil))
}

func addSkill(list []Skill, s Skill) []Skill {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}

func originDir(dir string, n int) string { return filepath.Join(dir, "origins", strconv.Itoa(n)) }
func cellDir(dir string, n int) string   { return filepath.Join(dir, "cells", strconv.Itoa(n)) }
