package files

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// spotSize is how much of a file is read when it is found, and in a quick check for a rewrite.
const spotSize = 4 << 10

var (
	errShorter = errors.New("the file became shorter after the job started; run again when it is complete")
	// It is no ErrChanged, which a job may answer by starting afresh.
	errRewritten = errors.New("the file was rewritten after the job started; run again when it is complete")
)

// stamp is what the system changes whenever a file is written to.
type stamp struct {
	size     int64
	modified int64
	changed  int64 // the inode's time, which no program can set back; 0 where there is none
}

// diskFile is the origin of a regular file. All its readers get the same bytes, or an error: the
// file may grow, but what any of them has read must stay as it was.
type diskFile struct {
	path  string
	found stamp // when the job found it
	seen  *seenBytes
}

// newDiskFile reads the file's start, so that another file which takes its place is noticed even
// if its turn to be read comes later.
func newDiskFile(path string) (diskFile, error) {
	opened, err := os.Open(path)
	if err != nil {
		return diskFile{}, err
	}
	defer opened.Close()
	found, err := stampOf(opened)
	if err != nil {
		return diskFile{}, err
	}
	seen := &seenBytes{checked: found}
	seen.digest.Reset()
	start := make([]byte, min(found.size, spotSize))
	n, err := opened.Read(start)
	if err != nil && !errors.Is(err, io.EOF) {
		return diskFile{}, err
	}
	seen.add(start[:n], 0)
	return diskFile{path: path, found: found, seen: seen}, nil
}

func (f diskFile) size() int64  { return f.found.size }
func (f diskFile) Close() error { return nil }

func (f diskFile) open() (io.ReadCloser, error) {
	opened, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	return &diskReader{file: opened, seen: f.seen}, nil
}

// seenBytes is a hash of a file from its start to the furthest point that any reader has reached.
type seenBytes struct {
	mu     sync.Mutex
	length int64
	digest xxhash.Digest
	// ended says that a reader met the end here. Later ones stop here too, so that they get no
	// record which a survey or a check has not seen.
	ended bool

	spotStart int64  // where the last few bytes start
	spotSum   uint64 // their hash

	checked    stamp // the file's, when it was last looked at
	written    bool  // its stamp has changed at some time
	sinceCheck int64 // bytes read since all were last compared
}

// add takes in bytes that were read at an offset.
func (s *seenBytes) add(data []byte, offset int64) {
	s.sinceCheck += int64(len(data))
	if offset+int64(len(data)) <= s.length {
		return
	}
	data = data[s.length-offset:]
	_, _ = s.digest.Write(data)
	s.length += int64(len(data))
	spot := data[max(0, len(data)-spotSize):]
	s.spotStart, s.spotSum = s.length-int64(len(spot)), xxhash.Sum64(spot)
}

// check returns an error unless file still starts with the bytes seen. It costs one fstat while
// nobody writes to the file. A busy log changes between any two reads, so all the bytes are
// compared only at a reader's first and last read, and once half as many have been read again.
// In between, only the last few are.
func (s *seenBytes) check(file *os.File, first, last bool) error {
	now, err := stampOf(file)
	if err != nil {
		return err
	}
	// A write that was under way during the last comparison does not change the stamp again.
	if now == s.checked && (!last || !s.written) {
		return nil
	}
	if now.size < s.checked.size {
		return errShorter
	}
	start, want := s.spotStart, s.spotSum
	if first || last || 2*s.sinceCheck >= s.length {
		start, want, s.sinceCheck = 0, s.digest.Sum64(), 0
	}
	there := xxhash.New()
	if _, err := io.Copy(there, io.NewSectionReader(file, start, s.length-start)); err != nil {
		return err
	}
	if there.Sum64() != want {
		return errRewritten
	}
	s.checked, s.written = now, true
	return nil
}

// diskReader reads a diskFile from its start. It hands on no byte before it has checked the file.
type diskReader struct {
	file   *os.File
	seen   *seenBytes
	offset int64
}

func (r *diskReader) Close() error { return r.file.Close() }

func (r *diskReader) Read(p []byte) (int, error) {
	seen := r.seen
	seen.mu.Lock()
	defer seen.mu.Unlock()
	if seen.ended {
		p = p[:min(int64(len(p)), seen.length-r.offset)]
	}
	n, err := r.file.Read(p)
	last := errors.Is(err, io.EOF) || seen.ended && r.offset == seen.length
	if err != nil && !last {
		return 0, err
	}
	seen.add(p[:n], r.offset)
	if err := seen.check(r.file, r.offset == 0, last); err != nil {
		return 0, err
	}
	r.offset += int64(n)
	if last {
		seen.ended = true
		return 0, io.EOF
	}
	return n, nil
}
