package source

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
)

// ZipMagic starts a zip archive.
const ZipMagic = "PK\x03\x04"

// maxMembers bounds the sources that one archive becomes.
const maxMembers = 100_000

// OpenZip reads the directory of a zip archive or a workbook.
func OpenZip(content Content) (*zip.Reader, error) {
	archive, err := zip.NewReader(content, content.Size())
	if errors.Is(err, zip.ErrFormat) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return nil, errors.New("this is not a whole zip archive or xlsx workbook; " +
			"get the whole file, or name its real format with --format")
	}
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are never used as paths
		return nil, err
	}
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)
	return archive, checkMembers(archive, content.Size())
}

// checkMembers refuses a zip bomb whose members share their bytes. Without that trick an archive
// unpacks to at most about a thousand times its size, and is read in flat memory.
func checkMembers(archive *zip.Reader, size int64) error {
	if len(archive.File) > maxMembers {
		return fmt.Errorf("the archive has more than the limit of %d members; unpack it first", maxMembers)
	}
	left := uint64(size) //nolint:gosec // a size is not negative
	for _, member := range archive.File {
		if member.CompressedSize64 > left {
			return errors.New("the archive's members claim more bytes than it has; it is damaged, or a zip bomb")
		}
		left -= member.CompressedSize64
	}
	return nil
}
