//go:build unix && !linux

package child

import (
	"os/exec"
	"strconv"
	"strings"
)

// Memory returns the resident bytes of the child and its descendants.
func (c *Child) Memory() (total int64) {
	listing, _ := exec.Command("ps", "-o", "rss=", "-g", strconv.Itoa(c.group.leader.Process.Pid)).Output()
	for word := range strings.FieldsSeq(string(listing)) {
		kilobytes, _ := strconv.ParseInt(word, 10, 64)
		total += kilobytes << 10
	}
	return total
}
