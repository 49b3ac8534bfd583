package ledger

import (
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/phrase"
)

// The status shows this many rejects, with enough of each one's text to recognise it.
const (
	latestRejects = 10
	latestText    = 400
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
		r.Text, r.Key = []byte(phrase.Clip(r.Text, latestText)), nil
		s.latest = append(slices.Clip(s.latest[max(len(s.latest)+1-latestRejects, 0):]), r)
	}
}
