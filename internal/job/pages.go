package job

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
)

// PageSize is how many elements a page of Pages should have.
const PageSize = 1000

// Pages is a list with an element for each of a job's sources, of which there may be very many. It is held and
// sent as pages of compressed JSON, in about a tenth of the memory, and is read a page at a time.
type Pages[T any] [][]byte

// Add adds a page.
func (p *Pages[T]) Add(page []T) {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // the level is valid
	_ = json.NewEncoder(w).Encode(page)               // a page that does not encode is empty, and Each refuses it
	_ = w.Close()
	*p = append(*p, bytes.Clone(packed.Bytes()))
}

// Each visits the pages in order, each with the position of its first element.
func (p Pages[T]) Each(visit func(first int, page []T) error) error {
	first := 0
	for _, packed := range p {
		var page []T
		if err := json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&page); err != nil {
			return fmt.Errorf("a list of sources is malformed: %w", err)
		}
		if err := visit(first, page); err != nil {
			return err
		}
		first += len(page)
	}
	return nil
}

// All returns the whole list.
func (p Pages[T]) All() (elements []T, err error) {
	err = p.Each(func(_ int, page []T) error {
		elements = append(elements, page...)
		return nil
	})
	return elements, err
}
