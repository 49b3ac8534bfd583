package ledger

import (
	"bytes"
	"slices"

	"github.com/towline/towline/internal/job"
)

// The status shows this many rejects, with this much of each one's text.
const (
	latestRejects = 10
	latestText    = 500
)

// Latest returns the last few rejects that this session committed, to show while the run goes on.
func (s *Session) Latest() []job.Reject {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *Session) keepLatest(rejects []job.Reject) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rejects[max(len(rejects)-latestRejects, 0):] {
		r.Text, r.Key = bytes.Clone(r.Text[:min(len(r.Text), latestText)]), nil
		s.latest = append(slices.Clip(s.latest[max(len(s.latest)+1-latestRejects, 0):]), r)
	}
}
