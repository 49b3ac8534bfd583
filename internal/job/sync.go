package job

import (
	"cmp"
	"fmt"

	"github.com/towline/towline/internal/row"
)

// AppendKey appends the cells of a row's scope and key.
func (t Table) AppendKey(dst row.Cells, cells []row.Cell) row.Cells {
	for _, at := range t.Key {
		dst = dst.Append(cells[at])
	}
	return dst
}

// Seen is what some records tell a sync of the rows that must stay.
type Seen struct {
	Keys     row.List `json:"keys,omitempty"`     // as the source spells them
	Unknown  string   `json:"unknown,omitempty"`  // the place of a reject whose key is not known
	Presumed string   `json:"presumed,omitempty"` // the place of one whose key is known unless a record was Rekeyed
	Rekeyed  bool     `json:"rekeyed,omitempty"`
}

// AddReject adds a rejected record.
func (s *Seen) AddReject(r Reject) {
	place := fmt.Sprintf("%s:%d", r.Source, r.Line)
	if r.Key == nil {
		s.Unknown = cmp.Or(s.Unknown, place)
		return
	}
	if r.Presumed {
		s.Presumed = cmp.Or(s.Presumed, place)
	}
	s.Keys = s.Keys.Append(r.Key)
}

// AddLeftOut adds the rows that a source left out on a guess.
func (s *Seen) AddLeftOut(mark Watermark) {
	for _, key := range mark.LeftOutKeys {
		s.Keys = s.Keys.Append(key)
	}
}

// SeenPage is what one committed batch of a sync saw.
type SeenPage struct {
	Seen
	Run    string `json:"run,omitempty"` // empty past the last page
	Number int64  `json:"number,omitempty"`
}

// Deletion is what became of the rows of some keys.
type Deletion struct {
	Deleted int64       `json:"deleted,omitempty"`
	Refused []row.Cells `json:"refused,omitempty"` // the keys whose rows a foreign key or a trigger keeps
	Reason  string      `json:"reason,omitempty"`  // the last of those keys, and the database's words
}
