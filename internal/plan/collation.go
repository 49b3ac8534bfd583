package plan

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/row"
)

// collation turns texts into bytes that are equal where a column holds the texts equal. Only the
// database knows that, but most collations weigh each ASCII character by itself, and then only other
// texts need be sent there.
type collation struct {
	ask      Ask
	question job.Question

	ranks   [256]byte       // of the printable ASCII characters; all 0 if they cannot stand for their weights
	byUnit  map[string]byte // the same, by weight
	unit    int             // the bytes in each of those weights
	space   []byte          // the weight of a space
	weights map[string][]byte
}

// otherWeight starts the weight of a character that equals none of ASCII.
const otherWeight = 0xff

func (c *collation) weigh(ctx context.Context, texts [][]byte) ([]row.Cells, error) {
	q := c.question
	for _, text := range texts {
		q.Data = row.List(q.Data).Append(text)
	}
	answer, err := c.ask(ctx, q)
	if err != nil {
		return nil, err
	}
	weights, err := row.List(answer.Data).Elements()
	if err == nil && len(weights) != len(texts) {
		err = errors.New("a writer gave the wrong number of weights")
	}
	return weights, err
}

// learnASCII ranks the characters, after checking that each pair of them weighs as its two do.
func (c *collation) learnASCII(ctx context.Context) error {
	const first, count = ' ', '~' - ' ' + 1
	texts := make([][]byte, 2*count)
	for i := range byte(count) {
		texts[i] = []byte{first + i}
		for j := range byte(count) {
			texts[count+i] = append(texts[count+i], first+i, first+j)
		}
	}
	weights, err := c.weigh(ctx, texts)
	if err != nil {
		return err
	}
	c.space = weights[0]
	var units []string
	for i := range count {
		var pairs []byte
		for _, b := range texts[count+i] {
			pairs = append(pairs, weights[b-first]...)
		}
		if len(pairs) == 0 || len(weights[i]) != len(weights[0]) || !bytes.Equal(pairs, weights[count+i]) {
			return nil
		}
		units = append(units, string(weights[i]))
	}
	c.unit, c.byUnit = len(units[0]), map[string]byte{}
	for i, unit := range slices.Compact(slices.Sorted(slices.Values(units))) {
		c.byUnit[unit] = byte(i + 1)
	}
	for i, unit := range units {
		c.ranks[first+i] = c.byUnit[unit]
	}
	return nil
}

// knows reports whether a text can be weighed without the database.
func (c *collation) knows(text []byte) bool {
	for _, b := range text {
		if c.ranks[b] == 0 {
			return false
		}
	}
	return true
}

// learn has texts weighed, and forgets earlier ones.
func (c *collation) learn(ctx context.Context, texts [][]byte) error {
	if c.weights = nil; len(texts) == 0 {
		return nil
	}
	weights, err := c.weigh(ctx, texts)
	c.weights = make(map[string][]byte, len(weights))
	for i, weight := range weights {
		c.weights[string(texts[i])] = weight
	}
	return err
}

// append takes a text that the collation knows, or has just learned.
func (c *collation) append(dst, text []byte, padded bool) []byte {
	weight, learned := c.weights[string(text)]
	if !learned {
		for _, b := range text {
			dst = append(dst, c.ranks[b])
		}
		return dst
	}
	for padded && len(c.space) > 0 && bytes.HasSuffix(weight, c.space) { // other characters may weigh as spaces
		weight = weight[:len(weight)-len(c.space)]
	}
	if c.unit == 0 {
		return append(dst, weight...)
	}
	for unit := range slices.Chunk(weight, c.unit) {
		rank, ascii := c.byUnit[string(unit)]
		if ascii {
			dst = append(dst, rank)
		} else {
			dst = append(append(dst, otherWeight), unit...)
		}
	}
	return dst
}
