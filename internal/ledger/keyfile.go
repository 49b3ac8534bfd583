package ledger

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/spool"
)

// keyFile is a temporary file of keys, written first and then read.
type keyFile struct {
	file       *os.File
	writer     *bufio.Writer
	keys, size int64
}

func noRoom(err error) error {
	return fmt.Errorf("a sync needs room for keys in the temporary folder: %w", err)
}

func newKeyFile() (*keyFile, error) {
	file, err := spool.TempFile()
	if err != nil {
		return nil, noRoom(err)
	}
	return &keyFile{file: file, writer: bufio.NewWriterSize(file, 16<<10)}, nil
}

// appendKey appends a key as files and the ledger hold it: its length, then its cells.
func appendKey(dst []byte, key row.Cells) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(key))), key...)
}

// keyStream reads keys from parts that may end anywhere.
type keyStream struct {
	each func(row.Cells) error // the key holds only during the call
	rest []byte                // the start of a key
}

func (s *keyStream) Write(part []byte) (_ int, err error) {
	s.rest = append(s.rest, part...)
	data := s.rest
	for err == nil {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			break
		}
		end := n + int(size)
		err, data = s.each(data[n:end:end]), data[end:]
	}
	s.rest = append(s.rest[:0], data...)
	return len(part), err
}

// add appends a key. The writer keeps its first error, which each returns.
func (s *keyFile) add(key row.Cells) {
	n, _ := s.writer.Write(appendKey(s.writer.AvailableBuffer(), key))
	s.keys, s.size = s.keys+1, s.size+int64(n)
}

// each calls f on every key, which holds only during the call.
func (s *keyFile) each(f func(row.Cells) error) error {
	if err := s.writer.Flush(); err != nil {
		return noRoom(err)
	}
	_, err := io.Copy(&keyStream{each: f}, io.NewSectionReader(s.file, 0, s.size))
	return err
}

// pages calls f with up to size keys at a time.
func (s *keyFile) pages(size int, f func([]row.Cells) error) error {
	var page []row.Cells
	err := s.each(func(key row.Cells) (err error) {
		if page = append(page, slices.Clone(key)); len(page) == size {
			err, page = f(page), nil
		}
		return err
	})
	if err != nil || page == nil {
		return err
	}
	return f(page)
}

func closeAll(files ...*keyFile) (err error) {
	for _, s := range files {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
