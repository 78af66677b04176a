package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/vernier-loops/vernier/internal/stored"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/history"
)

// Event words a record that reads alike in a live log and in `vernier show`. It is empty for the others.
// Row is the record's own in the timeline.
func Event(r *journal.Record, row *history.Row) (Style, string) {
	//exhaustive:enforce
	switch r.Type {
	case journal.TypeSkipped:
		return Dim, fmt.Sprintf("%s skipped: `%s` is false", r.Address, r.Skipped.Condition)
	case journal.TypeBlockStarted:
		if r.Block.Again != "" {
			return Yellow, fmt.Sprintf("%s runs again on the merged tree, as %s", r.Block.Again, r.Address)
		}
		if r.Block.Kind == stored.BlockEach {
			return Plain, fmt.Sprintf("%s has %s", r.Address, Count(len(r.Block.Items), "item"))
		}
	case journal.TypeBlockEnded:
		if !r.Ended.OK && row.Kind != history.KindBranch {
			return Red, fmt.Sprintf("%s failed: %s", r.Address, r.Ended.Error)
		}
	case journal.TypeWait:
		length := Duration(Millis(r.Wait.DurationMs))
		if r.Wait.Reset {
			length += ", until " + Until(row.Until)
		}
		if r.Wait.Pause {
			return Dim, fmt.Sprintf("%s waits %s for its next pass", r.Address, length)
		}
		return Yellow, fmt.Sprintf("%s waits %s: %s", r.Address, length, r.Wait.Reason)
	case journal.TypeWaitEnded:
		return Plain, r.Address + " waits no longer"
	case journal.TypeQuestion:
		return Yellow, fmt.Sprintf("%s asks: %s", r.Address, r.Question.Text)
	case journal.TypeNote:
		return Cyan, Note(*r.Note)
	case journal.TypeNoteDelivered:
		return Cyan, fmt.Sprintf("%s got note %d %s", r.Address, r.NoteDelivered.Number, Via(r.NoteDelivered.Via))
	case journal.TypeArtifactsEdited:
		how := "changed by hand: "
		if r.ArtifactsEdited.Inherited {
			how = "as the parent run left it: "
		}
		return Plain, how + Some(ArtifactLabels(r.ArtifactsEdited.Artifacts), 10)
	case journal.TypeSkill:
		return Dim, r.Address + " " + SkillEvent(r.SkillEvent)
	case journal.TypeRollback:
		return Yellow, r.Address + " " + rollback(r.Rollback)
	case journal.TypeSetupStarted, journal.TypeSetupEnded:
		return setupEvent(r)
	case journal.TypeMerge:
		return merge(r)
	case journal.TypeRebind:
		return Plain, "rebound: " + rebind(r.Rebind)
	case journal.TypeReload:
		if len(r.Reload.Changed) > 0 {
			return Plain, "reloaded: " + Some(r.Reload.Changed, 10)
		}
		if !r.Reused {
			return Plain, "reloaded, with other bindings"
		}
	case journal.TypeRedo:
		return Plain, strings.Join(Redo(r.Redo), "; ")
	case journal.TypeAnswer:
		if paths := r.Answer.Unchecked; len(paths) > 0 {
			return Yellow, "approved with files that changed after their checks: " + Some(paths, 10)
		}
	case journal.TypeMeta, journal.TypeResumed, journal.TypeStatus, journal.TypeDecision,
		journal.TypeStepStarted, journal.TypeStepResult, journal.TypeEffects, journal.TypeCheckpoint,
		journal.TypeContract, journal.TypeRollbackRequested:
		// Each view tells these in its own way, or not at all.
	}
	return Plain, ""
}

// Redo says what a run does again: what had failed, and the steps that follow that.
func Redo(r *journal.Redo) (lines []string) {
	var failed []string
	for _, f := range r.Failed {
		item := string(f.Item)
		_ = json.Unmarshal(f.Item, &item) // Any item but a text is named by its JSON.
		failed = append(failed, strings.TrimSpace(f.Address+" "+Shorten(Line(item), 60)))
	}
	if len(failed) == 0 {
		lines = append(lines, "goes on from where it was stopped")
	} else {
		lines = append(lines, "runs again what failed: "+Some(failed, 20))
	}
	if len(r.Later) > 0 {
		lines = append(lines, "then these later steps run again: "+Some(r.Later, 50))
	}
	return lines
}

// Note gives a note on one line, with whom it is from and for.
func Note(n journal.Note) string {
	text := fmt.Sprintf("note %d", n.Number)
	if n.By != "" {
		text += " from " + n.By
	}
	if n.Step != "" {
		text += " for " + n.Step
	}
	return Line(text) + ": " + Shorten(Line(n.Text), 200)
}

// Via says how a note reached an attempt.
func Via(via string) string {
	if via == stored.ViaTurn {
		return "in its running turn"
	}
	return "in its prompt"
}

// Until gives the end of a wait, in local time.
func Until(t time.Time) string { return t.Local().Format("Mon 2 Jan 15:04") }

// Waiting says until when a run waits, and why.
func Waiting(w *journal.Waiting) string {
	return "waits until " + Until(w.Until) + ": " + Shorten(Line(w.Reason), 200)
}

// Executor names who makes an attempt.
func Executor(s *journal.Started) string {
	if s.FallbackFor != "" {
		return s.ExecutorID + ", in place of " + s.FallbackFor
	}
	return s.ExecutorID
}

// DecisionStyle returns the colour of a decision.
func DecisionStyle(d *journal.Decision) Style {
	switch {
	case d.Kind == journal.Iterate:
		return Plain
	case d.Kind == journal.Retry:
		return Yellow
	case d.Cause != "":
		return Red
	}
	return Green
}

// Loaded reports whether there is evidence that a skill reached the model.
func Loaded(s journal.SkillLoad) bool { return s.Evidence != "" && s.Evidence != stored.LoadNone }

// SkillNames lists the first few of some skills.
func SkillNames(skills []journal.Skill) string {
	names := make([]string, len(skills))
	for i, s := range skills {
		names[i] = s.Name
	}
	return Some(names, 8)
}

// SkillEvent says what an agent asked of the skills server.
func SkillEvent(e *journal.SkillEvent) (text string) {
	switch e.Event {
	case stored.SkillToolCalled:
		text = fmt.Sprintf("called tool %s of skill %s", e.Tool, e.Skill)
	case stored.SkillToolBlocked:
		text = fmt.Sprintf("was refused tool %s, as skill %s was not active", e.Tool, e.Skill)
	default:
		text = e.Event + " skill " + e.Skill
	}
	if e.Reason != "" {
		text += ": " + Shorten(e.Reason, 200)
	}
	return text
}

// ArtifactLabels names artifacts so that they can be told from files of the tree.
func ArtifactLabels(versions []journal.Artifact) (labels []string) {
	for _, a := range versions {
		labels = append(labels, "artifact "+a.Name)
	}
	return labels
}

func rollback(r *journal.Rollback) string {
	var undone []string
	if changed := slices.Concat(r.Paths, ArtifactLabels(r.Artifacts)); len(changed) > 0 {
		undone = append(undone, "its changes to "+Some(changed, 5))
	}
	if len(r.Repositories) > 0 {
		undone = append(undone, "its new repository in "+Some(r.Repositories, 5))
	}
	var parts []string
	if len(undone) > 0 {
		text := "had " + strings.Join(undone, " and ") + " undone"
		if r.Saved != "" {
			text += "; they are in " + r.Saved + " in the run's folder"
		}
		parts = append(parts, text)
	}
	if r.SavedCommits != "" {
		parts = append(parts, "had its commits moved to "+r.SavedCommits)
	}
	return cmp.Or(strings.Join(parts, "; it "), "had no files to undo")
}

// NotUndone says what a rollback has had to leave.
func NotUndone(r *journal.Rollback) (lines []string) {
	if len(r.Committed) > 0 {
		commit := "a commit"
		if r.Commit != "" {
			commit = fmt.Sprintf("commit %.12s", r.Commit)
		}
		lines = append(lines, commit+" still holds the changes to "+Some(r.Committed, 20))
	}
	if len(r.Staged) > 0 {
		lines = append(lines, "the changes to "+Some(r.Staged, 20)+" are still staged")
	}
	if len(r.Shared) > 0 {
		lines = append(lines, "other worktrees share "+Some(r.Shared, 20)+", so that was left as it is")
	}
	return lines
}

func merge(r *journal.Record) (Style, string) {
	m := r.Merge
	commits := ""
	if len(m.Commits) > 0 {
		commits = ", " + Count(len(m.Commits), "commit")
	} else if m.SavedCommits != "" {
		commits = "; its commits are in " + m.SavedCommits + " in the run's folder"
	}
	if m.Merged {
		return Plain, fmt.Sprintf("%s was merged: %s changed%s", r.Address, Count(len(m.Changed), "file"), commits)
	}
	text := r.Address + " was not merged"
	if len(m.Conflicts) > 0 {
		text += ", as it conflicts in " + Some(m.Conflicts, 5)
	}
	if m.Saved != "" {
		text += "; its patch is " + m.Saved + " in the run's folder"
	}
	return Yellow, text + commits
}

func rebind(r *journal.Rebind) string {
	var steps []string
	for _, id := range slices.Sorted(maps.Keys(r.Bindings)) {
		b := r.Bindings[id]
		text := id + " to " + b.ExecutorID
		if len(b.Skills) > 0 {
			text += " with " + SkillNames(b.Skills)
		}
		steps = append(steps, text)
	}
	return strings.Join(steps, "; ")
}
