package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// headroom is the garbage that may pile up between collections whatever is live, and
	// headroomPercent what is added to that as a share of the live heap.
	headroom        = 20 << 20
	headroomPercent = 25
)

// tuneCollector replaces Go's default, which doubles the live heap: that collects too often while
// the heap is small, and takes too much memory when it is not. A memory limit would do the same
// until a job of huge records passed it, and then collect without pause. The fixed part is a
// block that is never touched, and so never resident. GOGC and GOMEMLIMIT turn all this off.
func tuneCollector() (release func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	debug.SetGCPercent(headroomPercent)
	ballast := make([]byte, headroom*100/headroomPercent)
	return func() { runtime.KeepAlive(ballast) }
}
