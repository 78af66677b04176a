package state

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/internal/artifactname"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/artifact"
	"github.com/vernier-loops/vernier/loop/spec"
)

// A run has one folder of artifacts, whatever trees its branches have. State.Artifacts is that folder as the records
// give it. A difference from that is recorded once: with the attempt that may write it, or as a person's edit, or
// else as a change out of scope of the first attempt to end.

// noteBefore keeps in before the version that an artifact had before its first change, for as long as it differs.
func noteBefore(before *artifact.Set, was, now journal.Artifact) {
	if *before == nil {
		*before = artifact.Set{}
	}
	first, known := (*before)[now.Name]
	if !known {
		first = was
	}
	(*before)[now.Name] = first
	if first == now {
		delete(*before, now.Name)
	}
}

// changeArtifacts takes the versions that n has given to artifacts, and notes them in the blocks around it.
func (s *State) changeArtifacts(n *node, changes []journal.Artifact) {
	for _, now := range changes {
		was := s.Artifacts.Get(now.Name)
		if n.try != nil {
			noteBefore(&n.try.artifactsBefore, was, now)
		}
		for at := n; at != nil; at = at.parent {
			if p := at.openPass(); p != nil {
				noteBefore(&p.artifactsBefore, was, now)
			}
			if at.made != nil {
				noteBefore(&at.made.artifactsBefore, was, now)
			}
		}
	}
	s.Artifacts.Apply(changes)
}

// ownArtifacts returns the names that n may write now: those of its attempt, or the one that its question offers.
func (n *node) ownArtifacts() []string {
	switch {
	case n.phase == gated && n.question != nil && n.question.Edit != "":
		return []string{n.question.Edit}
	case n.inFlight() && n.try != nil && n.try.started != nil:
		return n.try.started.Artifacts
	}
	return nil
}

// isUndoing reports whether a rollback of n may have put an artifact back, and a crash kept that off the record.
func (n *node) isUndoing(name string) bool {
	var undone artifact.Set
	switch {
	case n.phase == closing && n.undoDue():
		undone = n.made.artifactsBefore
	case n.awaitsRollback(), n.try != nil && (n.phase == checking || n.phase == deciding):
		undone = n.undoableArtifacts()
	}
	_, found := undone[name]
	return found
}

// belongsToAnother reports whether a change to an artifact is for a node other than n to record.
func (s *State) belongsToAnother(n *node, name string) bool {
	_, known := s.Artifacts[name]
	return slices.ContainsFunc(s.live, func(other *node) bool {
		if other == n {
			return false
		}
		// A program may write plan.md.tmp and then rename it. If that stays, its own attempt finds it.
		isOrWillBe := func(own string) bool {
			return name == own || other.phase == running && !known && strings.HasPrefix(name, own+".tmp")
		}
		return slices.ContainsFunc(other.ownArtifacts(), isOrWillBe) || other.isUndoing(name)
	})
}

// othersInFlight returns the attempts that share the folder of artifacts with n's.
func (s *State) othersInFlight(n *node) (others []*node) {
	for _, other := range s.live {
		if other != n && other.inFlight() && other.try != nil && other.try.base != "" {
			others = append(others, other)
		}
	}
	return others
}

// artifactsAreTaken reports whether another attempt, or a person at a question, may be writing one of names.
func (s *State) artifactsAreTaken(n *node, names []string) bool {
	return len(names) > 0 && slices.ContainsFunc(s.live, func(other *node) bool {
		_, _, overlap := artifactname.Overlap(names, other.ownArtifacts())
		return overlap && other != n
	})
}

// JudgeArtifacts adds to an attempt's effects what it has changed in the folder of artifacts, which now holds found.
func (s *State) JudgeArtifacts(w *Work, found artifact.Set, e *journal.Effects) {
	n := s.nodeAt(w.Address)
	outOfScope := artifact.Set{}
	for name, should := range n.artifactsOutOfScope {
		if found.Get(name) != should && !s.belongsToAnother(n, name) {
			outOfScope[name] = should
		}
	}
	for _, now := range s.Artifacts.ChangesTo(found) {
		own := slices.Contains(n.ownArtifacts(), now.Name)
		if !own && s.belongsToAnother(n, now.Name) {
			continue
		}
		e.Artifacts = append(e.Artifacts, now)
		if _, open := n.artifactsOutOfScope[now.Name]; !own && !open {
			outOfScope[now.Name] = now
		}
	}
	e.UnexpectedArtifacts = outOfScope.Names()
	e.Observation.Allowed = e.Observation.Allowed && len(outOfScope) == 0
}

func (s *State) observedArtifacts(n *node, e *journal.Effects) {
	outOfScope := artifact.Set{}
	for _, name := range e.UnexpectedArtifacts {
		should, open := n.artifactsOutOfScope[name]
		if !open {
			should = s.Artifacts.Get(name)
		}
		outOfScope[name] = should
	}
	n.artifactsOutOfScope = outOfScope
	s.changeArtifacts(n, e.Artifacts)
	if n.try.result != nil && n.try.cutOff() {
		for _, label := range artifactLabels(e.Artifacts) {
			n.noteHalfDone(label)
		}
	}
}

// ArtifactEdits returns the changes in found that no step can have made. The artifact that a question offers
// is left until that question is answered, which the one at the address answered is about to be.
func (s *State) ArtifactEdits(found artifact.Set, answered string) (edits []journal.Artifact) {
	var question *node
	if answered != "" {
		question = s.nodeAt(answered)
	}
	atWork := slices.ContainsFunc(s.othersInFlight(nil), func(n *node) bool {
		return n.phase == running || n.phase == observing || n.phase == checking && !n.try.stale && s.mayHaveChecked(n)
	})
	for _, now := range s.Artifacts.ChangesTo(found) {
		offers := func(n *node) bool { return n.phase == gated && slices.Contains(n.ownArtifacts(), now.Name) }
		if question != nil && offers(question) || !atWork && !slices.ContainsFunc(s.live, offers) {
			edits = append(edits, now)
		}
	}
	return edits
}

// undoableArtifacts holds the version that a rollback of n's attempt gives to each artifact.
func (n *node) undoableArtifacts() artifact.Set {
	undone := artifact.Set{}
	maps.Copy(undone, n.try.artifactsBefore)
	maps.Copy(undone, n.artifactsOutOfScope)
	return undone
}

func (s *State) rolledBackArtifacts(n *node, restored []journal.Artifact) {
	s.changeArtifacts(n, restored)
	for _, a := range restored {
		delete(n.artifactsOutOfScope, a.Name)
		delete(n.try.artifactsBefore, a.Name)
	}
}

// artifactChecks say of each artifact that n's attempt must leave whether it has.
func (s *State) artifactChecks(n *node) (checks []journal.Check) {
	for _, name := range n.try.started.Artifacts {
		left := s.Artifacts.Get(name)
		c := journal.Check{Label: artifactLabel(name), Passed: artifact.IsFile(left)}
		if left.Kind == stored.ArtifactDeleted {
			c.Detail = "the step must leave the file " + s.artifactPath(name)
		} else if !c.Passed {
			c.Detail = s.artifactPath(name) + " must be a regular file that can be read"
		}
		checks = append(checks, c)
	}
	return checks
}

func (s *State) artifactPath(name string) string {
	return filepath.Join(runfolder.Folder(s.dir).Artifacts(), name)
}

// artifactEscalation says which artifacts have changed out of scope, and what the next attempt is to do about it.
func (n *node) artifactEscalation() (summary, hint string) {
	names, own := list(artifactLabels(n.artifactsOutOfScope.List())), "none"
	if n.try.started != nil && len(n.try.started.Artifacts) > 0 {
		own = list(n.try.started.Artifacts)
	}
	summary = fmt.Sprintf("%s changed %s, outside its `artifacts` (%s)", n.place().Address, names, own)
	if n.try.besideOthers {
		summary = fmt.Sprintf("%s changed while %s ran beside other branches, "+
			"outside the `artifacts` of all that were running", names, n.place().Address)
	}
	return summary, fmt.Sprintf("These were changed, but are not among the artifacts that this step may write (%s). "+
		"Put them back as they were: %s", own, names)
}

// artifactLabel tells an artifact from a file of the tree, where both may be listed.
func artifactLabel(name string) string { return "artifact " + name }

func artifactLabels(versions []journal.Artifact) (labels []string) {
	for _, a := range versions {
		labels = append(labels, artifactLabel(a.Name))
	}
	return labels
}

// branchArtifacts returns the artifacts of a branch's steps, as far as they can be known before it runs.
func (s *State) branchArtifacts(b *node) []string {
	if b.artifacts == nil && s.loop.UsesArtifacts() {
		b.artifacts = []string{}
		s.visitSteps(b.branchSteps(b.branch.index), s.env(b, b.inner), func(step *spec.Step, env spec.Env) {
			names, _ := step.ArtifactNames(env) // The others are held apart as their attempts start.
			b.artifacts = append(b.artifacts, names...)
		})
	}
	return b.artifacts
}
