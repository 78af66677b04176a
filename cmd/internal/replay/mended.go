package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vernier-loops/vernier/cmd/internal/config"
	"github.com/vernier-loops/vernier/internal/address"
	"github.com/vernier-loops/vernier/journal"
)

// A run that was mended on the way is recorded as it would have gone with the mended loop from its start.

func isMend(r journal.Record) bool {
	// A replay gets no note, so its prompts have none.
	noted := r.Started != nil && len(r.Started.Notes) > 0
	return noted || r.Reload != nil || r.Answer != nil && r.Answer.Verdict == journal.Recheck
}

// withoutMends drops the verdicts that a recheck has replaced. It also returns the attempts that were made in vain:
// those before a recheck, or before a retry that followed a reload.
func withoutMends(records []journal.Record) (_ []journal.Record, inVain map[string]bool) {
	inVain = map[string]bool{}
	attempts := map[address.Address][]string{}
	// These are the numbers of records: an attempt's last decision and its last recheck, and the last reload.
	decided, rechecked, reloaded := map[string]int{}, map[string]int{}, 0
	for _, r := range records {
		step := address.Address(r.Address).Step()
		switch {
		case r.Started != nil:
			attempts[step] = append(attempts[step], r.Address)
		case r.Decision != nil:
			decided[r.Address] = r.Seq
		case r.Reload != nil:
			reloaded = r.Seq
		case r.Answer == nil:
		case r.Answer.Verdict == journal.Recheck:
			rechecked[r.Address] = r.Seq
			for _, at := range attempts[step] {
				inVain[at] = at != r.Address
			}
		case r.Answer.Verdict == journal.TryAgain && reloaded > decided[r.Address]:
			for _, at := range attempts[step] {
				inVain[at] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(records), func(r journal.Record) bool {
		return r.Seq <= rechecked[r.Address] && (r.Contract != nil || r.Decision != nil || r.Answer != nil)
	}), inVain
}

// Settle replays the recording of a run that was mended on the way, so that its path and its prompts are those of
// today's loop. Any other recording is returned as it is, and nothing runs.
func (r *Recording) Settle(ctx context.Context, c *config.Config) (*Recording, error) {
	if !r.mended {
		return r, nil
	}
	out, err := r.Replay(ctx, c)
	if err != nil {
		return nil, err
	}
	why := out.Stuck
	if why == "" && out.Updated.Status != r.Status {
		why = fmt.Sprintf("the replay is %s, and the run %s", out.Updated.Status, r.Status)
	}
	if why == "" {
		return out.Updated, nil
	}
	return nil, fmt.Errorf("the run was mended on the way, and its answers do not lead today's loop to the same end:\n"+
		"%s\nif the loop needs ignored files, give --setup; else fork the run at its first step, and record that",
		strings.Join(append(out.Causes, why), "\n"))
}
