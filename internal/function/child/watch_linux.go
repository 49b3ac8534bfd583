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

// The bytes that a pipe holds at first, and the most that anyone may ask for.
const pipeRoom, widestPipe = 64 << 10, 1 << 20

// widenInput makes room for a large Send, so that we are not woken for each of the child's reads.
func (c *Child) widenInput(size int) {
	conn, err := c.input.SyscallConn()
	if err != nil || c.wide || size <= pipeRoom {
		return
	}
	select {
	case widePipes <- struct{}{}:
		c.wide = true
		_ = conn.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, widestPipe) }) // a refusal only costs time
	default:
	}
}

// unread returns how many bytes wait in the child's input, or 0 once that is closed.
func (c *Child) unread() (n int) {
	if conn, err := c.input.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return n
}

// readSmall returns the start of a file under /proc or /sys, or nothing if it has gone. It makes
// a third of the system calls of os.ReadFile, and runs for each item.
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

// Activity returns what the child and its descendants are doing at this instant.
func (c *Child) Activity() Activity {
	if c.unread() > 0 {
		return Working
	}
	var reading, sideReader, working, parked bool
	for _, thread := range tree(strconv.Itoa(c.cmd.Process.Pid)) {
		switch place := readSmall(thread + "/wchan"); {
		case strings.Contains(place, "pipe_read"):
			reading = true
			sideReader = sideReader || !isMain(thread)
		case strings.Contains(place, "futex") && !isMain(thread):
			parked = true
		case place == "do_wait":
		case strings.Contains(place, "nanosleep"):
			working = true
		default:
			stat := readSmall(thread + "/stat")
			if state := stat[strings.LastIndexByte(stat, ')')+1:]; strings.HasPrefix(state, " S") && place != "0" {
				return Unknown // a lock, a socket or a poll: it may wait for input, or for anything else
			} else if strings.HasPrefix(state, " S") && readSmall(thread+"/wchan") == "0" {
				return Unknown // this kernel does not tell
			}
			working = true
		}
	}
	switch {
	case reading && working, parked && (sideReader || working):
		return Unknown
	case reading && parked:
		return Reading
	case reading:
		return Starved
	case working || c.Exited():
		return Working
	}
	return Unknown
}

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
