package job

import "path/filepath"

// RealPath returns a file's absolute path with links resolved, as Source.Path has it. With the error for a file that
// is not here, it returns the path that the file would have.
func RealPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return name, err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return absolute, err
	}
	return resolved, nil
}
