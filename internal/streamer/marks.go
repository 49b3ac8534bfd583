package streamer

import (
	"encoding/json"
	"reflect"
	"slices"
	"unique"

	"github.com/towline/towline/internal/job"
)

// mark is a source's watermark in little memory: the fields that differ from file to file, over a watermark with
// the others, which files share. It is replaced, never changed.
type mark struct {
	*job.Watermark
	Records    int64
	State      json.RawMessage
	Head, Path string
	planEnd    *mark
}

// atStart is the mark of a source's start.
var atStart = &mark{Watermark: &job.Watermark{}}

// maxSharedMarks is how many kinds of watermark may alternate among a job's files, and still be shared.
const maxSharedMarks = 8

// pack returns the mark for one of a source's watermarks.
func (r *run) pack(in *input, w job.Watermark) *mark {
	if w.Source = ""; reflect.ValueOf(&w).Elem().IsZero() {
		return atStart
	}
	m := &mark{Records: w.Records, State: w.State, Head: w.Head, Path: w.Path}
	if m.Path == in.id.Path {
		m.Path = in.id.Path // frees the copy
	}
	if w.Plan.End != nil {
		m.planEnd = r.pack(in, *w.Plan.End)
	}
	w.Records, w.State, w.Head, w.Path, w.Plan.End = 0, nil, "", "", nil
	at := slices.IndexFunc(r.sharedMarks, func(shared *job.Watermark) bool { return reflect.DeepEqual(shared, &w) })
	if at < 0 {
		at, r.sharedMarks = 0, slices.Insert(r.sharedMarks[:min(len(r.sharedMarks), maxSharedMarks-1)], 0, &w)
	}
	m.Watermark = r.sharedMarks[at]
	return m
}

// unpack returns the watermark for one of the source's marks.
func (in *input) unpack(m *mark) job.Watermark {
	w := *m.Watermark
	w.Source, w.Records, w.State, w.Head, w.Path = in.name, m.Records, m.State, m.Head, m.Path
	if m.planEnd != nil {
		w.Plan.End = new(in.unpack(m.planEnd))
	}
	return w
}

// changeFrom changes the watermark that a source goes on from.
func (r *run) changeFrom(in *input, change func(from *job.Watermark)) {
	from := in.unpack(in.from)
	change(&from)
	if changed := r.pack(in, from); !reflect.DeepEqual(changed, in.from) {
		in.from = changed
	}
}

// history is what the ledger knows of a source. job.Progress explains the fields.
type history struct {
	*mark
	committed           *mark // how far the last runs have read it
	recipe              string
	rejects, lastReject int64
	exceeded, doubted   bool
}

var noHistory = &history{mark: atStart, committed: atStart}

// adopt takes what the ledger knows of a source, and forgets all that was found out about it.
func (r *run) adopt(in *input, p job.Progress) error {
	err := in.closeReader()
	*in = *newInput(in.source, in.id)
	if p.Watermark.Source != in.name {
		in.name = p.Watermark.Source
	}
	h := history{
		mark: r.pack(in, p.Watermark), recipe: unique.Make(p.Recipe).Value(),
		rejects: p.Rejects, lastReject: p.LastReject, exceeded: p.Exceeded, doubted: p.Doubted,
	}
	switch h.committed = h.mark; {
	case p.Finished != nil:
		h.committed = r.pack(in, p.Finished.Reached())
	case h.planEnd != nil:
		h.committed = h.planEnd
	}
	if h != *noHistory {
		in.stored, in.from = new(h), h.mark
	}
	return err
}
