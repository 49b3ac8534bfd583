package child

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

func shell(command string) *exec.Cmd {
	cmd := exec.Command("cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		CmdLine:       `cmd.exe /d /s /c "` + command + `"`,
		CreationFlags: windows.CREATE_NEW_PROCESS_GROUP, // out of reach of Ctrl-C
	}
	return cmd
}

// group is a job object, whose processes Windows kills when this process ends.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (*group, error) {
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

// output reads in a goroutine, since a pipe has no deadlines here.
type output struct {
	file   *os.File
	chunks chan []byte
	rest   []byte
}

func newOutput(bool) (*output, *os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	o := &output{file: ours, chunks: make(chan []byte, 1)}
	go func() {
		defer close(o.chunks)
		buffer := make([]byte, 64<<10)
		for {
			n, err := ours.Read(buffer)
			if err != nil {
				return
			}
			o.chunks <- append([]byte(nil), buffer[:n]...)
		}
	}()
	return o, theirs, nil
}

func (o *output) read(p []byte, wait time.Duration) (n int, eof bool) {
	if len(o.rest) == 0 {
		select {
		case chunk, open := <-o.chunks:
			o.rest, eof = chunk, !open
		case <-time.After(max(wait, time.Millisecond)):
		}
	}
	n = copy(p, o.rest)
	o.rest = o.rest[n:]
	return n, eof
}

// unpoll has nothing to do, since Windows has no poller for pipes.
func (*output) unpoll() {}

func (o *output) close() {
	_ = o.file.Close()
	for range o.chunks {
	}
}
