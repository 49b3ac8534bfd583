//go:build unix

package files

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func stampOf(file *os.File) (stamp, error) {
	raw, err := file.SyscallConn() // unlike Fd, it is safe beside a Close
	if err != nil {
		return stamp{}, err
	}
	var stat unix.Stat_t
	var statErr error
	if err := raw.Control(func(fd uintptr) { statErr = unix.Fstat(int(fd), &stat) }); err != nil {
		return stamp{}, err
	}
	return stamp{size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano()}, statErr
}

// numberOf returns what tells a file from all others.
func numberOf(_ string, info fs.FileInfo) (device, number uint64, known bool) {
	stat, known := info.Sys().(*syscall.Stat_t)
	if !known {
		return 0, 0, false
	}
	return uint64(stat.Dev), stat.Ino, true //nolint:unconvert // Dev is narrower on macOS
}
