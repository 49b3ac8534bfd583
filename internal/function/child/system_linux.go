package child

import (
	"bytes"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const fionread = unix.TIOCINQ

// readSmall returns the start of a file under /proc or /sys, or nothing if it has gone. It makes
// a third of the system calls of os.ReadFile, and runs several times a second for each child.
func readSmall(name string) string {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var buffer [4096]byte
	n, _ := unix.Read(fd, buffer[:])
	return string(bytes.TrimSpace(buffer[:max(n, 0)]))
}

// tree returns the folders under /proc of a process's threads and of all its descendants'.
func tree(pid string) (threads []string) {
	folder := "/proc/" + pid + "/task"
	ids := []string{pid}
	// The folder has two links and one for each thread, which is quicker to ask than to list.
	if stat := (unix.Stat_t{}); unix.Stat(folder, &stat) != nil || stat.Nlink != 3 {
		ids = nil
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			ids = append(ids, entry.Name())
		}
	}
	for _, id := range ids {
		threads = append(threads, folder+"/"+id)
		for child := range strings.FieldsSeq(readSmall(folder + "/" + id + "/children")) {
			threads = append(threads, tree(child)...)
		}
	}
	return threads
}

func isMain(thread string) bool { return path.Base(path.Dir(path.Dir(thread))) == path.Base(thread) }

// Memory returns the resident bytes of the child and its descendants.
func (c *Child) Memory() (total int64) {
	for _, thread := range tree(strconv.Itoa(c.cmd.Process.Pid)) {
		if !isMain(thread) {
			continue
		}
		if sizes := strings.Fields(readSmall(thread + "/statm")); len(sizes) > 1 {
			pages, _ := strconv.ParseInt(sizes[1], 10, 64)
			total += pages * int64(os.Getpagesize())
		}
	}
	return total
}

// MachineMemory returns the bytes that this process and its children can have: the machine's,
// or the limit of a control group or of the address space.
var MachineMemory = sync.OnceValue(func() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info)
	total := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // it has 32 bits on some machines
	if limit := (unix.Rlimit{}); unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil {
		total = min(total, limit.Cur)
	}
	for line := range strings.Lines(readSmall("/proc/self/cgroup")) {
		_, own, _ := strings.Cut(strings.TrimSpace(line), ":/")
		for folder := "/" + own; ; folder = path.Dir(folder) {
			for _, name := range []string{folder + "/memory.max", "/memory" + folder + "/memory.limit_in_bytes"} {
				if limit, err := strconv.ParseUint(readSmall("/sys/fs/cgroup"+name), 10, 64); err == nil {
					total = min(total, limit)
				}
			}
			if folder == "/" {
				break
			}
		}
	}
	return int64(total)
})
