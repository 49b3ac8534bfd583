package ledger

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/towline/towline/internal/row"
	"github.com/towline/towline/internal/spool"
)

const (
	// hashSize makes it out of the question that a row is spared because of another's key.
	hashSize = 16
	// partitionKeys is how many hashes are in memory at a time: about 8 MB.
	partitionKeys = 200_000
	// maxPartitions bounds the open files. Past 100 million keys, the partitions grow instead.
	maxPartitions = 500
)

type keyHash [hashSize]byte

func hashKey(key row.Cells) keyHash {
	sum := sha256.Sum256(key)
	return keyHash(sum[:hashSize])
}

// difference finds the stored keys that were not seen, in flat memory and linear time: both are
// spread over files by hash, and compared a file at a time.
type difference struct {
	partitions []*entryFile // each has its seen hashes, then its stored keys
	seen       []int        // how many hashes each partition has
	unseen     *entryFile
	stored     int64
}

func newDifference(seen, perPartition int64) (*difference, error) {
	d := &difference{seen: make([]int, min(seen/perPartition+1, maxPartitions))}
	var err error
	if d.unseen, err = newEntryFile(); err != nil {
		return nil, err
	}
	for range d.seen {
		s, err := newEntryFile()
		if err != nil {
			return nil, errors.Join(err, d.close())
		}
		d.partitions = append(d.partitions, s)
	}
	return d, nil
}

func (d *difference) partition(hash []byte) int {
	return int(binary.LittleEndian.Uint64(hash) % uint64(len(d.partitions)))
}

// addSeen takes hashes, one after another. All must come before the first stored key.
func (d *difference) addSeen(hashes []byte) error {
	if len(hashes)%hashSize != 0 {
		return errors.New("the seen keys in towline_blobs are damaged; run again with --restart")
	}
	for hash := range slices.Chunk(hashes, hashSize) {
		i := d.partition(hash)
		d.seen[i]++
		d.partitions[i].add(hash)
	}
	return nil
}

func (d *difference) addStored(keys []row.Cells) error {
	var entry []byte
	for _, key := range keys {
		hash := hashKey(key)
		entry = append(append(entry[:0], hash[:]...), key...)
		d.partitions[d.partition(entry)].add(entry)
	}
	d.stored += int64(len(keys))
	return nil
}

// compare returns how many stored keys were not seen.
func (d *difference) compare() (unseen int64, err error) {
	seen := make(map[keyHash]struct{}, slices.Max(d.seen))
	for i, partition := range d.partitions {
		clear(seen)
		hashes := d.seen[i]
		err := partition.each(func(entry []byte) error {
			hash := keyHash(entry)
			if hashes > 0 {
				seen[hash], hashes = struct{}{}, hashes-1
			} else if _, ok := seen[hash]; !ok {
				d.unseen.add(entry[hashSize:])
				unseen++
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
	}
	return unseen, nil
}

// siftUnseen calls f with the unseen keys, up to size at a time. Only those that f returns stay
// unseen, and it counts them.
func (d *difference) siftUnseen(size int, f func([]row.Cells) ([]row.Cells, error)) (left int64, err error) {
	next, err := newEntryFile()
	if err != nil {
		return 0, err
	}
	var keys []row.Cells
	sift := func() error {
		kept, err := f(keys)
		for _, key := range kept {
			next.add(key)
		}
		left, keys = left+int64(len(kept)), nil
		return err
	}
	err = d.unseen.each(func(key []byte) error {
		if keys = append(keys, slices.Clone(key)); len(keys) == size {
			return sift()
		}
		return nil
	})
	if err == nil && len(keys) > 0 {
		err = sift()
	}
	err, d.unseen = errors.Join(err, d.unseen.close()), next
	return left, err
}

func (d *difference) close() error {
	err := d.unseen.close()
	for _, s := range d.partitions {
		err = errors.Join(err, s.close())
	}
	return err
}

// entryFile is a temporary file of entries, written first and then read.
type entryFile struct {
	file   *os.File
	writer *bufio.Writer
}

func newEntryFile() (*entryFile, error) {
	file, err := spool.TempFile()
	if err != nil {
		return nil, fmt.Errorf("a sync needs room for keys in the temporary folder: %w", err)
	}
	return &entryFile{file: file, writer: bufio.NewWriterSize(file, 16<<10)}, nil
}

// add appends an entry. The writer keeps its first error, which each returns.
func (s *entryFile) add(entry []byte) {
	_, _ = s.writer.Write(binary.AppendUvarint(s.writer.AvailableBuffer(), uint64(len(entry))))
	_, _ = s.writer.Write(entry)
}

// each calls f on every entry, which holds only during the call.
func (s *entryFile) each(f func(entry []byte) error) error {
	if err := s.writer.Flush(); err != nil {
		return fmt.Errorf("a sync needs room for keys in the temporary folder: %w", err)
	}
	if _, err := s.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	reader := bufio.NewReaderSize(s.file, 64<<10)
	var entry []byte
	for {
		size, err := binary.ReadUvarint(reader)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			entry = slices.Grow(entry[:0], int(size))[:size]
			_, err = io.ReadFull(reader, entry)
		}
		if err == nil {
			err = f(entry)
		}
		if err != nil {
			return err
		}
	}
}

func (s *entryFile) close() error { return s.file.Close() }
