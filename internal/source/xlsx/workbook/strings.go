package workbook

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/towline/towline/internal/source/xmltoken"
	"github.com/towline/towline/internal/spool"
)

// sharedStrings is the table that cells take their text from. It grows with the workbook, so it
// is spooled: the texts one after another, and where each starts and ends.
type sharedStrings struct {
	texts, offsets pagedSpool
	count          int64
}

const offsetSize = 8

func (s *sharedStrings) load(part io.Reader) error {
	in := newTokens(part)
	texts, offsets := bufio.NewWriterSize(&s.texts, pageSize), bufio.NewWriterSize(&s.offsets, pageSize)
	var text []byte
	var end uint64
	_, _ = offsets.Write(make([]byte, offsetSize)) // Flush repeats the errors of writes
	for {
		token, err := in.next()
		switch {
		case err != nil:
			return err
		case string(token.Name) == "sst" && token.Kind != xmltoken.Start:
			return errors.Join(in.drain(), texts.Flush(), offsets.Flush())
		case string(token.Name) != "si":
			continue
		}
		if text = text[:0]; token.Kind == xmltoken.Start {
			if plain, ok := in.plain("<t>", "</t></si>"); ok {
				text = append(text, plain...)
			} else if text, err = in.appendText(text, true); err != nil {
				return err
			}
		}
		if _, err := texts.Write(text); err != nil {
			return err
		}
		end += uint64(len(text))
		if _, err := offsets.Write(binary.LittleEndian.AppendUint64(offsets.AvailableBuffer(), end)); err != nil {
			return err
		}
		s.count++
	}
}

func (s *sharedStrings) appendString(dst []byte, index int64) ([]byte, error) {
	if index < 0 || index >= s.count {
		return dst, errors.New("a cell refers to a text that the workbook does not have")
	}
	at := len(dst)
	dst, err := s.offsets.appendRange(dst, index*offsetSize, 2*offsetSize)
	if err != nil {
		return dst, err
	}
	from, end := binary.LittleEndian.Uint64(dst[at:]), binary.LittleEndian.Uint64(dst[at+offsetSize:])
	if uint64(at)+end-from > maxText {
		return dst, errTooLong
	}
	return s.texts.appendRange(dst[:at], int64(from), int(end-from)) //nolint:gosec // both are below spool.Max
}

func (s *sharedStrings) close() error { return errors.Join(s.texts.Close(), s.offsets.Close()) }

const (
	pageSize = 8 << 10
	pages    = 256
)

// pagedSpool spares most reads the disk: a workbook numbers its texts in the order of first use.
type pagedSpool struct {
	spool.Spool
	cache [pages]struct {
		start int64
		data  []byte
	}
}

func (p *pagedSpool) appendRange(dst []byte, from int64, length int) ([]byte, error) {
	for length > 0 {
		start := from - from%pageSize
		page := &p.cache[start/pageSize%pages]
		if page.data == nil || page.start != start {
			page.start, page.data = start, slices.Grow(page.data[:0], pageSize)[:pageSize]
			if _, err := p.ReadAt(page.data, start); err != nil && !errors.Is(err, io.EOF) {
				page.data = nil
				return dst, err
			}
		}
		n := min(length, pageSize-int(from-start))
		dst = append(dst, page.data[from-start:][:n]...)
		from, length = from+int64(n), length-n
	}
	return dst, nil
}
