//go:build unix && !linux

package child

import (
	"os/exec"
	"strconv"
	"strings"
)

const fionread = 0x4004667f

// Memory returns the resident bytes of the child and its descendants.
func (c *Child) Memory() (total int64) {
	listing, _ := exec.Command("ps", "-o", "rss=", "-g", strconv.Itoa(c.group.leader.Process.Pid)).Output()
	for word := range strings.FieldsSeq(string(listing)) {
		kilobytes, _ := strconv.ParseInt(word, 10, 64)
		total += kilobytes << 10
	}
	return total
}

// MachineMemory returns the bytes that this process and its children can have. Here it is that
// of a small laptop.
func MachineMemory() int64 { return 8 << 30 }
