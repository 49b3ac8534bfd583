package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/rs/zerolog"
)

// ConnectOnce is Connect for a command that a person waits for: it tries each address once.
func ConnectOnce(ctx context.Context, options Options, log zerolog.Logger) (*Conn, error) {
	d := &dialer{options: options}
	l, err := d.dial(ctx)
	if errors.Is(err, errNoJoinFile) {
		return nil, fmt.Errorf("there is no join file at %s; its job may be done", options.JoinFile)
	}
	if err != nil && options.JoinFile != "" && !isRefusal(err) && ctx.Err() == nil {
		return nil, fmt.Errorf("the job of %s is gone, or cannot be reached from here: %w\n"+
			"`streamer status --db URL` shows how far it came. If it was stopped or killed, "+
			"run its command again to resume it", options.JoinFile, err)
	}
	if err != nil {
		return nil, err
	}
	return open(l, d.dial, log), nil
}
