//go:build unix

package files

import (
	"os"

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
