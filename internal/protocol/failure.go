package protocol

import (
	"errors"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

// Failure is an error on its way to the streamer.
type Failure struct {
	Message   string `json:"message"`
	Usage     bool   `json:"usage,omitempty"`
	TakenOver bool   `json:"takenOver,omitempty"`
}

// FailureOf wraps err for the network. It returns nil for nil.
func FailureOf(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Message: secret.Mask(err.Error()), Usage: job.IsUsage(err), TakenOver: job.IsTakenOver(err)}
}

// Err is the inverse of FailureOf.
func (f *Failure) Err() error {
	switch {
	case f == nil:
		return nil
	case f.TakenOver:
		return job.TakenOverError(f.Message)
	case f.Usage:
		return &job.UsageError{Message: f.Message}
	default:
		return errors.New(f.Message)
	}
}
