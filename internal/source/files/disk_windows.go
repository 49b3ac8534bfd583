package files

import (
	"io/fs"
	"os"
	"syscall"
)

func stampOf(file *os.File) (stamp, error) {
	info, err := file.Stat()
	if err != nil {
		return stamp{}, err
	}
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano()}, nil
}

// numberOf returns what tells a file from all others.
func numberOf(name string, _ fs.FileInfo) (device, number uint64, known bool) {
	file, err := os.Open(name)
	if err != nil {
		return 0, 0, false // reading it gives the error again
	}
	defer file.Close()
	var info syscall.ByHandleFileInformation
	err = syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info)
	return uint64(info.VolumeSerialNumber), uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow), err == nil
}
