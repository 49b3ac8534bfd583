package program

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/towline/towline/internal/column"

	"github.com/towline/towline/internal/function/call"
	"github.com/towline/towline/internal/job"
)

//go:embed runner.py
var runner string

// pythonCommand returns the runner for a function, under the first Python on the PATH, which is that of the
// active environment.
func pythonCommand(spec job.Function, discard bool) (*exec.Cmd, error) {
	names := []string{"python3", "python"}
	if runtime.GOOS == "windows" {
		names = []string{"python"} // environments have no python3 there, and that name opens the store
	}
	file, function := spec.Code.PythonFunction()
	args := []string{"-c", runner, file, function, strconv.Itoa(spec.Batch), strconv.Itoa(spec.Concurrency())}
	args = append(args, strconv.FormatBool(discard))
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return exec.Command(path, args...), nil
		}
	}
	return nil, &call.BrokenError{Reason: fmt.Sprintf("%s needs %s on the PATH", spec.Code, names[0])}
}

// notARow returns the reject for a function's answer of the wrong kind. The runner keeps such an answer apart from
// all others, so it costs only its record.
func notARow(answer []byte, batch bool) reply {
	reason := "the function returned " + column.Show(answer) + ", which is no row: " +
		"return a dict, a list of dicts, a number or None"
	reject, _ := json.Marshal(map[string]string{"_reject": reason}) // strings always encode
	return reply{parts: []part{{Answer: call.Answer{JSON: reject, Rejected: true}}}, whole: batch}
}
