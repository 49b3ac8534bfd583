package streamer

import (
	"github.com/towline/towline/internal/source"
)

// progress turns a place in one source into a share of the job.
type progress struct {
	total  int64 // negative if the size of any source is unknown
	passed int64
	single bool
}

func newProgress(inputs []*input) *progress {
	p := &progress{single: len(inputs) == 1}
	for _, in := range inputs {
		size := in.source.Size()
		if size < 0 {
			p.total = -1
			break
		}
		p.total += size
	}
	return p
}

func (p *progress) pass(in *input) { p.passed += in.source.Size() }

func (p *progress) at(in *input, cut source.Cut) float64 {
	if p.single {
		p.total = in.source.Size() // opening it may have made it known
	}
	if p.total <= 0 {
		return -1
	}
	return min(float64(p.passed+cut.Progress)/float64(p.total), 1)
}
