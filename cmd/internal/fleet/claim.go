package fleet

import (
	"context"
	"slices"

	"go.temporal.io/sdk/activity"
)

// A claim is what a worker leaves in the store when it cannot tell Temporal: that it is
// still at work on a run, or how far it got. It holds only while nobody has gone on.
type claim struct {
	Worker string `json:"worker"`
	// From has the digests from which the run may take Report.
	From []string `json:"from"`
	// Report has a Queue while the worker is alive and has the run.
	Report report `json:"report"`
}

func claimsOf(runID string) string { return "claims/" + runID + "/" }

func claimKey(runID, claimID string) string { return claimsOf(runID) + claimID }

func (s *store) putClaim(ctx context.Context, runID, claimID string, c claim) error {
	return s.writeJSON(ctx, claimKey(runID, claimID), c)
}

func (s *store) claims(ctx context.Context, runID string) ([]claim, error) {
	return readAll[claim](ctx, s, claimsOf(runID))
}

// findClaim returns the report with which a run goes on from a task's digest, or nil.
func (s *store) findClaim(ctx context.Context, runID string, t task) (*report, error) {
	claims, err := s.claims(ctx, runID)
	for _, c := range claims {
		r := c.Report
		if r.Claim == t.Tried {
			// Its worker has not come for the run, and has not been heard of since.
			r.Queue = ""
		}
		if slices.Contains(c.From, t.Digest) && (r.Queue != "" || r.Digest != t.Digest) {
			r.Unopened = true
			return &r, nil
		}
	}
	return nil, err
}

// findClaim is a local activity, so that it needs no free slot.
func (w *worker) findClaim(ctx context.Context, t task) (*report, error) {
	return w.store.findClaim(ctx, activity.GetInfo(ctx).WorkflowExecution.ID, t)
}
