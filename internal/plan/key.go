package plan

import (
	"bytes"
	"context"
	"unicode"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// keyEncoder makes sort keys. Rows whose keys the table holds equal get the same one, which is what
// keeps them together and in source order. That sort keys are also in the order of the table's
// index matters only to speed.
type keyEncoder struct {
	parts []keyPart
}

type keyPart struct {
	job.OrderPart
	number    bool
	collation *collation // nil unless it is weighted
}

func newKeyEncoder(ctx context.Context, ask Ask, table job.Table, parts []job.OrderPart) (*keyEncoder, error) {
	e := &keyEncoder{}
	for _, each := range parts {
		kind := table.Columns[each.Column].Type.Kind
		part := keyPart{OrderPart: each, number: kind == column.Integer || kind == column.Decimal}
		if part.Weighted {
			question := job.Question{Kind: job.AskWeight, Table: table, Column: part.Column}
			part.collation = &collation{ask: ask, question: question}
			if err := part.collation.learnASCII(ctx); err != nil {
				return nil, err
			}
		}
		e.parts = append(e.parts, part)
	}
	return e, nil
}

// prepare has the database weigh what append will need for these rows.
func (e *keyEncoder) prepare(ctx context.Context, rows []row.Row) error {
	for _, part := range e.parts {
		if part.collation == nil {
			continue
		}
		var texts [][]byte
		for i := range rows {
			if text := part.text(rows[i].Cells.At(part.Column)); !part.collation.knows(text) {
				texts = append(texts, text)
			}
		}
		if err := part.collation.learn(ctx, texts); err != nil {
			return err
		}
	}
	return nil
}

func (p *keyPart) text(cell row.Cell) []byte {
	if !p.Padded {
		return cell.Data
	}
	// Weights of several levels do not end in a trailing space's, so one must go even if invisible
	// characters follow it.
	const oneLevel = 3
	if p.collation != nil && len(p.collation.space) > oneLevel {
		return bytes.TrimRightFunc(cell.Data, func(r rune) bool { return r == ' ' || unicode.Is(unicode.Cf, r) })
	}
	return bytes.TrimRight(cell.Data, " ")
}

// append appends a row's sort key. It is empty if the row has no whole key, and so equals no other.
func (e *keyEncoder) append(dst []byte, shard string, cells []row.Cell) []byte {
	if len(e.parts) == 0 {
		return append(dst, shard...)
	}
	if shard != "" {
		dst = append(append(dst, shard...), 0)
	}
	for i := range e.parts {
		part := &e.parts[i]
		cell := cells[part.Column]
		switch {
		case cell.State != row.Present:
			return dst[:0]
		case part.collation != nil:
			dst = part.collation.append(dst, part.text(cell), part.Padded)
		case part.number && !bytes.HasPrefix(cell.Data, []byte("-")):
			dst = append(append(dst, 0x80|byte(len(cell.Data))), cell.Data...)
		default:
			dst = append(dst, part.text(cell)...)
		}
		dst = append(dst, 0)
	}
	return dst
}
