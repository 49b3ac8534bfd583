package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
)

// maxOpening is how many columns of a row group are opened at once. On a server each takes a request.
const maxOpening = 16

// rowDecoder reads some of a file's fields, row by row.
type rowDecoder struct {
	file   *file
	fields []*node
	leaves []*leaf // of those fields

	group int   // the next row group
	skip  int64 // how many rows are passed over from its start
	left  int64 // rows in the open one

	values []record.Value
	texts  [][]byte // for each field's value
	nested nestedWriter
}

// newRowDecoder follows the fields with so many inner ones, which it leaves null for the parser to fill.
func newRowDecoder(f *file, fields []*node, inner int) *rowDecoder {
	d := &rowDecoder{file: f, fields: fields, texts: make([][]byte, len(fields))}
	d.values = slices.Repeat([]record.Value{{Kind: record.Null}}, len(fields)+inner)
	for _, field := range fields {
		d.leaves = append(d.leaves, field.leaves...)
	}
	return d
}

// nextGroup opens the row group that has the next row.
func (d *rowDecoder) nextGroup() error {
	groups := d.file.Metadata().RowGroups
	for ; d.skip >= groups[d.group].NumRows; d.group++ {
		d.skip -= groups[d.group].NumRows
	}
	var opening errgroup.Group
	opening.SetLimit(maxOpening)
	for _, l := range d.leaves {
		opening.Go(func() error {
			return recovered(func() error { return l.open(d.file, d.group, d.skip, len(d.leaves)) })
		})
	}
	err := opening.Wait()
	d.left, d.skip = groups[d.group].NumRows-d.skip, 0
	d.group++
	return err
}

// appendRow appends the next row in the Rows format. The file must have one.
func (d *rowDecoder) appendRow(dst []byte) (_ []byte, err error) {
	if d.left == 0 {
		if err := d.nextGroup(); err != nil {
			return dst, err
		}
	}
	for i, field := range d.fields {
		text, kind := d.texts[i][:0], record.Null
		if field.isNested() {
			text, kind, err = d.nested.appendValue(text, field)
		} else if v := field.leaves[0].take(); v == nil {
			err = field.leaves[0].failure()
		} else if v.DefinitionLevel() == field.definition {
			text, kind = field.leaves[0].format(text, *v)
		}
		if err != nil {
			return dst, fmt.Errorf("field %s: %w", field.Name, err)
		}
		d.texts[i], d.values[i] = text, record.Value{Kind: kind, Data: text}
	}
	row := source.AppendRow(dst, d.values)
	if len(row)-len(dst) > source.MaxRecord {
		return dst, errHugeRow
	}
	if d.left--; d.left == 0 {
		err = d.checkEnded()
	}
	return row, err
}

// checkEnded returns an error unless every column has ended with its row group.
func (d *rowDecoder) checkEnded() error {
	for _, l := range d.leaves {
		if l.peek() != nil || !errors.Is(l.err, io.EOF) {
			return l.failure()
		}
	}
	return nil
}

func (d *rowDecoder) close() {
	for _, l := range d.leaves {
		l.close()
	}
}
