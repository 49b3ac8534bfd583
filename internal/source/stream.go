package source

import "github.com/towline/towline/internal/source/remote"

// IsStream reports whether a source is standard input or a pipe, which may never end.
func IsStream(s Source) bool {
	f, ok := s.(*file)
	if !ok {
		return false
	}
	_, once := f.origin.(*tape)
	return once && !remote.Is(f.id.Name)
}
