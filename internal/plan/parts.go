package plan

import (
	"encoding/binary"

	"github.com/towline/towline/internal/job"
)

// A part is about as large as a worker's result.
const (
	partRows  = 5000
	partBytes = 384 << 10
)

// Part is consecutive records of a plan.
type Part struct {
	Counts  job.Counts // of its records, and of those that need no writing
	Rows    []byte
	Sources []int // for each row
	Rejects []job.Reject
	Done    int64 // the plan's records, up to the part's end
}

// partCutter cuts a plan into parts.
type partCutter struct {
	Part
	size    int
	records int64 // the most in this part
	most    func() int64
	emit    func(Part) error
}

// Parts calls f on what is left to apply of a compared plan, asking each time how many records
// it may have at most. It calls f at least once.
func (p *Plan) Parts(most func() int64, f func(Part) error) error {
	out := &partCutter{Part: Part{Done: p.done}, records: most(), most: most, emit: f}
	position := int64(-1)
	err := p.eachReject(func(r job.Reject, size int) error {
		if position++; position < p.done {
			return nil
		}
		err := out.makeRoom()
		out.Rejects, out.size = append(out.Rejects, r), out.size+size
		out.take(1)
		return err
	})
	if err == nil {
		err = out.skip(p.firstRow(), func(c *job.Counts) *int64 { return &c.Filtered })
	}
	unchanged := func(c *job.Counts) *int64 { return &c.Unchanged }
	if err == nil {
		err = p.eachChange(func(e entry, position int64) error {
			if err := out.skip(position, unchanged); err != nil {
				return err
			}
			return out.addRow(e)
		})
	}
	if err == nil {
		err = out.skip(p.Records(), unchanged)
	}
	if err != nil {
		return err
	}
	out.Counts.Repeated = p.Counts.Repeated
	return f(out.Part)
}

func (p *Plan) eachChange(f func(e entry, position int64) error) error {
	if p.changes == nil {
		return p.eachRow(func(e entry, position int64, _ bool) error { return f(e, position) })
	}
	return p.changes.Each(func(key, value []byte) error {
		return f(decodeEntry(value), int64(binary.BigEndian.Uint64(key)))
	})
}

func (p *partCutter) take(records int64) {
	p.Counts.Read += records
	p.Done += records
}

// makeRoom ends a part that is full.
func (p *partCutter) makeRoom() error {
	if p.Counts.Read < p.records && p.size < partBytes && len(p.Sources)+len(p.Rejects) < partRows {
		return nil
	}
	full := p.Part
	p.Part = Part{
		Done:    full.Done,
		Rows:    make([]byte, 0, min(len(full.Rows), partBytes)*17/16),
		Sources: make([]int, 0, len(full.Sources)),
	}
	err := p.emit(full)
	p.size, p.records = 0, p.most()
	return err
}

func (p *partCutter) addRow(e entry) error {
	err := p.makeRoom()
	p.Rows, p.Sources, p.size = append(p.Rows, e.row...), append(p.Sources, e.source), p.size+len(e.row)
	p.take(1)
	return err
}

// skip adds the records before a position, which need no writing, to one of the counts.
func (p *partCutter) skip(position int64, count func(*job.Counts) *int64) error {
	for p.Done < position {
		if err := p.makeRoom(); err != nil {
			return err
		}
		records := min(position-p.Done, p.records-p.Counts.Read)
		*count(&p.Counts) += records
		p.take(records)
	}
	return nil
}
