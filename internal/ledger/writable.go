package ledger

import "context"

// CheckWritable returns why feeds' leases could not be written now, if so. It changes nothing.
func (l *Ledger) CheckWritable(ctx context.Context) error {
	s, err := l.store(ctx)
	if err == nil {
		err = s.reader().exec(ctx, "UPDATE towline_feeds SET failures = 0 WHERE 1 = 0")
	}
	if absent(err) {
		return nil // making the table will tell
	}
	return err
}
