package csv

import (
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/source/cutter"
)

// Separators are those that a file is tried with.
var Separators = separators

// TwoColumns returns a splitter and a parser for rows of the fields a and b, with no header.
func TwoColumns() (cutter.Splitter, source.Parser) {
	p := newParser(source.Layout{Fields: []string{"a", "b"}, Delimiter: ","}, detail{Width: 2})
	return &splitter{dialect: p.dialect, header: p.known}, p
}
