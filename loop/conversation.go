package loop

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/executor"
	"github.com/vernier-loops/vernier/internal/disk"
	"github.com/vernier-loops/vernier/internal/foldersum"
	"github.com/vernier-loops/vernier/internal/runfolder"
	"github.com/vernier-loops/vernier/journal"
	"github.com/vernier-loops/vernier/loop/internal/state"
	"github.com/vernier-loops/vernier/skills"
)

// openConversation gives the attempt a folder for its conversation, and says in step_started which one it has.
// It sets a.from if the attempt takes one up.
func (a *agent) openConversation(can executor.Capabilities) error {
	d, w := a.driver, a.work
	record := &journal.Conversation{Fresh: w.Talk.Fresh}
	if !can.Conversations {
		if w.Talk.From != nil || w.Talk.Fresh != "" {
			record.Fresh = fmt.Sprintf("executor %q keeps no conversations", w.Binding.ExecutorID)
			w.Started.Conversation = record
		}
		return nil
	}
	w.Started.Conversation = record
	record.Dir, record.Task = runfolder.ConversationName(w.Started.Files), digestOfText(w.Talk.Task)
	// A driver that was killed before it recorded this attempt may have left the folder.
	if err := disk.RemoveAll(filepath.Join(d.dir, record.Dir)); err != nil {
		return err
	}
	switch from := w.Talk.From; {
	case from == nil:
	case d.mayExtend(from, w):
		a.from, record.Dir = from, from.Dir
	default:
		sum := foldersum.Sum{Sizes: from.Kept.Sizes, Digest: from.Kept.Digest}
		switch err := sum.Copy(filepath.Join(d.dir, from.Dir), filepath.Join(d.dir, record.Dir)); {
		case errors.Is(err, foldersum.ErrChanged):
			record.Fresh = fmt.Sprintf("the conversation of %s is gone", from.Address)
		case err != nil:
			return fmt.Errorf("cannot copy the conversation of %s: %w", from.Address, err)
		default:
			a.from, record.Branched = from, true
		}
	}
	c := &executor.Conversation{Dir: filepath.Join(d.dir, record.Dir), Branch: record.Branched}
	if a.from != nil {
		total := a.from.Kept.Total
		record.From, c.ID = a.from.Address, a.from.Kept.ID
		c.Total = executor.Usage{
			InputTokens: total.InputTokens, CachedTokens: total.CachedTokens, OutputTokens: total.OutputTokens,
			CostUSD: total.CostUSD,
		}
	}
	a.request.Conversation = c
	return os.MkdirAll(c.Dir, 0o700)
}

// mayExtend reports whether an attempt may go on in the very folder of a conversation, and not in a copy.
// That takes one of its own step, which this driver saw end and which is still as it was left.
func (d *driver) mayExtend(from *state.Conversation, w *state.Work) bool {
	if from.StepID != w.StepID || d.extensible[from.Dir] != from.Address {
		return false
	}
	delete(d.extensible, from.Dir)
	dir := filepath.Join(d.dir, from.Dir)
	if sizes, err := foldersum.Sizes(dir); err != nil || !maps.Equal(sizes, from.Kept.Sizes) {
		return false
	}
	digest, err := foldersum.Digest(dir)
	return err == nil && digest == from.Kept.Digest
}

// keepConversation adds to the result what the attempt has left in its conversation's folder.
func (a *agent) keepConversation(r *journal.Result, kept *executor.Kept) error {
	c, record := a.request.Conversation, a.work.Started.Conversation
	switch {
	case c == nil:
		return nil
	case kept == nil && (a.from == nil || record.Branched):
		return disk.RemoveAll(c.Dir)
	case kept == nil:
		return nil
	}
	sum, err := foldersum.Of(c.Dir)
	if err != nil {
		// The attempt has been paid for. Without its conversation, the next one starts fresh.
		return nil //nolint:nilerr // See above.
	}
	r.Conversation = &journal.Kept{
		ID: kept.ID, Sizes: sum.Sizes, Digest: sum.Digest, Total: recordedUsage(kept.Total), Compacted: kept.Compacted,
	}
	a.driver.extensible[record.Dir] = a.work.Address
	return nil
}

func digestOfText(text string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text))) }

// onlyNew leaves out of a prompt what the conversation that the attempt takes up has had already.
func (a *agent) onlyNew(p prompt) prompt {
	talk, record := a.work.Talk, a.work.Started.Conversation
	var parts, folders []string
	if record.Task != a.from.Task {
		parts = append(parts, talk.Task)
	}
	if talk.News != "" {
		parts = append(parts, talk.News)
	}
	if len(parts) == 0 {
		parts = append(parts, "Do the same task again, from where things stand now.")
	}
	held := func(s *skills.Skill) bool { return a.from.Evidence[s.Name] != "" }
	p.bound = slices.DeleteFunc(slices.Clone(p.bound), held)
	for _, c := range a.copies {
		if c.earlier != "" && record.Branched {
			folders = append(folders, "\n- "+c.pin.Name+": "+c.dir)
		}
	}
	if len(folders) > 0 {
		parts = append(parts, "The files of your skills are now in these folders:"+strings.Join(folders, ""))
	}
	if !record.Branched && !a.from.Kept.Compacted {
		p.offered, p.output = nil, nil
	}
	p.text = strings.Join(parts, "\n\n")
	return p
}
