package target

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/column"
	"github.com/towline/towline/internal/db"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// weighedTexts is how many texts one statement weighs. Each is a column of its result.
const weighedTexts = 500

// orderPart finds out how an index tells the values of one of its columns apart.
func (s *statement) orderPart(ctx context.Context, t *table, x *index, at int) (job.OrderPart, error) {
	part, c := job.OrderPart{Column: at}, t.columns[at].Type
	if t.sqlite() {
		term := strings.ToUpper(x.terms[slices.Index(x.columns, at)])
		part.Weighted, part.Padded = strings.HasSuffix(term, db.Quote("NOCASE")), strings.HasSuffix(term, db.Quote("RTRIM"))
		return part, nil
	}
	if c.Kind != column.Text || c.Collation == "" {
		return part, nil
	}
	part.Weighted = !strings.HasSuffix(c.Collation, "_bin")
	s.start(t, "SELECT ")
	s.collated(c, []byte("a"))
	s.add("=")
	s.collated(c, []byte("a "))
	err := s.read(ctx, func(values []driver.Value) { part.Padded = values[0] == int64(1) })
	return part, err
}

// collated adds a text as a column of the given type would hold it.
func (s *statement) collated(c column.Type, text []byte) {
	s.add("CONVERT(")
	s.text = appendQuoted(s.text, text)
	s.add(" USING ", db.Quote(cmp.Or(c.Charset, "utf8mb4")), ") COLLATE ", db.Quote(c.Collation))
}

// weigh returns the collation weights of texts, which are equal where the column holds the texts equal.
func (s *statement) weigh(ctx context.Context, t *table, at int, texts []row.Cells) (weights row.List, err error) {
	if at < 0 || at >= len(t.columns) {
		return nil, fmt.Errorf("there is no column %d", at)
	}
	if t.sqlite() {
		for _, text := range texts {
			weights = weights.Append(lowerASCII(text))
		}
		return weights, nil
	}
	for len(texts) > 0 && err == nil {
		n := t.fitting(len(texts), weighedTexts, func(i int) int { return 2*len(texts[i]) + 100 })
		s.start(t, "SELECT ")
		for i, text := range texts[:n] {
			s.between(i, ",")
			s.add("WEIGHT_STRING(")
			s.collated(t.columns[at].Type, text)
			s.add(") w")
		}
		texts = texts[n:]
		err = s.read(ctx, func(values []driver.Value) {
			for _, value := range values {
				weight, _ := value.([]byte)
				weights = weights.Append(weight)
			}
		})
	}
	return weights, err
}

// lowerASCII folds a text as SQLite's NOCASE does.
func lowerASCII(text []byte) []byte {
	text = bytes.Clone(text)
	for i, b := range text {
		if b >= 'A' && b <= 'Z' {
			text[i] = b + 'a' - 'A'
		}
	}
	return text
}
