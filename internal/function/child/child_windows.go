package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Shell returns a command that the system's shell runs.
func Shell(command string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + command + `"`}
	return cmd
}

// group is a job object, whose processes Windows kills when this process ends.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (*group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags = windows.CREATE_NEW_PROCESS_GROUP // out of reach of Ctrl-C
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{job}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	var assignErr error
	err = cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err = errors.Join(err, assignErr); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *group) kill()  { _ = windows.TerminateJobObject(g.job, 1) }
func (g *group) close() { _ = windows.CloseHandle(g.job) }

// Memory returns the most bytes that the child and its descendants have held.
func (c *Child) Memory() int64 {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	_ = windows.QueryInformationJobObject(c.group.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)), nil)
	return int64(limits.PeakJobMemoryUsed)
}

// MachineMemory returns the bytes that this process and its children can have. Here it is that
// of a small laptop.
func MachineMemory() int64 { return 8 << 30 }

func openOutput(bool) (ours, theirs *os.File, err error) { return os.Pipe() }

// unread is 0, since looking into a pipe would wait for the child's own read to end.
func unread(*os.File) int64 { return 0 }

func interruptWrite(_, readEnd *os.File) { _ = readEnd.Close() }
