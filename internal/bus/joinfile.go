package bus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/towline/towline/internal/trust"
)

const (
	joinFormat = 1
	// maxJoinFile is room for a bundle of certificates. It keeps a data file named by mistake
	// from being read whole.
	maxJoinFile = 4 << 20
)

var errNoJoinFile = errors.New("no join file yet")

// joinFile is all that a process needs to attach to a job.
type joinFile struct {
	Format int `json:"towlineJoin"`
	access
	// The rest lets an embedded server come back as it was.
	Listen     string `json:"listen,omitempty"`
	ServerCert string `json:"serverCert,omitempty"`
	ServerKey  string `json:"serverKey,omitempty"`
}

// WriteJoinFile writes a join file for the user's own NATS. It holds the contents of the files
// that options name, so it can be copied to another machine by itself.
func WriteJoinFile(path string, options Options) error {
	a, err := options.access()
	if err != nil {
		return err
	}
	if _, err := readReplaceable(path); err != nil {
		return err
	}
	return joinFile{access: a}.write(path)
}

// readJoinFile returns errNoJoinFile for a file that is missing or empty.
func readJoinFile(path string) (joinFile, error) {
	var content []byte
	f, err := os.Open(path)
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(f, maxJoinFile))
		_ = f.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return joinFile{}, fmt.Errorf("join file: %w", err)
	}
	if len(content) == 0 {
		return joinFile{}, fmt.Errorf("%w at %s", errNoJoinFile, path)
	}
	var file joinFile
	err = json.Unmarshal(content, &file) // its error may quote a secret
	if file.Format > joinFormat {
		return joinFile{}, fmt.Errorf("%s is a join file of format %d, and this program reads format %d; "+
			"use one version of Towline everywhere", path, file.Format, joinFormat)
	}
	if err != nil || file.Format != joinFormat || len(file.URLs) == 0 {
		return joinFile{}, fmt.Errorf("%s is not a join file, or is damaged", path)
	}
	file.joinFile = path
	return file, nil
}

// readReplaceable returns the join file at path, or a zero one if there is none. Anything else
// there is an error, so that a slip in --join-file overwrites nothing.
func readReplaceable(path string) (joinFile, error) {
	file, err := readJoinFile(path)
	if err != nil && !errors.Is(err, errNoJoinFile) {
		return joinFile{}, fmt.Errorf("%w; remove it, or name another with --join-file", err)
	}
	return file, nil
}

func (f joinFile) write(path string) error {
	f.Format = joinFormat
	content, err := json.MarshalIndent(f, "", "  ")
	if err == nil {
		err = trust.WriteSecret(path, append(content, '\n'))
	}
	if err != nil {
		return fmt.Errorf("writing the join file: %w; name another place with --join-file", err)
	}
	return nil
}
