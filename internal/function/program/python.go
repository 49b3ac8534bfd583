package program

import (
	_ "embed"
	"fmt"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
)

//go:embed runner.py
var runner string

// pythonCommand returns the runner for a function, under the first Python on the PATH, which is that of the
// active environment.
func pythonCommand(spec job.Function) (*exec.Cmd, error) {
	names := []string{"python3", "python"}
	if runtime.GOOS == "windows" {
		names = []string{"python"} // environments have no python3 there, and that name opens the store
	}
	file, function := spec.Code.PythonFunction()
	args := []string{"-c", runner, file, function, strconv.Itoa(spec.Batch), strconv.Itoa(spec.Concurrency())}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return exec.Command(path, args...), nil
		}
	}
	return nil, &call.BrokenError{Reason: fmt.Sprintf("%s needs %s on the PATH", spec.Code, names[0])}
}
