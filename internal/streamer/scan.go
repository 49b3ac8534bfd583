package streamer

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/record"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/transform"
)

// scanLimit is the size of a survey's cuts.
var scanLimit = source.Limit{Records: 5000, Bytes: 256 << 10}

// errScanned is how a visitor ends a scan that has shown it enough.
var errScanned = errors.New("scanned enough")

// scan reads a source from its start, and deals its records out to visitors that run side by side.
func (r *run) scan(
	ctx context.Context, in *input, spellings map[string]record.Spelling, visitors ...func([]record.Record) error,
) error {
	defer r.coord.surveying()()
	reader, err := in.source.Open(ctx, job.Watermark{Terminated: in.from.Terminated})
	if err != nil {
		return err
	}
	defer reader.Close()
	layout := reader.Layout()
	layout.Spellings, layout.Arrays = spellings, in.layout.Arrays
	layout.AddLists(in.late.lists)

	group, ctx := errgroup.WithContext(ctx)
	cuts := make(chan source.Cut)
	for _, visit := range visitors {
		group.Go(func() error {
			var parser transform.Parser
			for cut := range cuts {
				records, err := parser.Parse(in.name, &layout, cut.Data, cut.Line)
				if err != nil {
					return err
				}
				if err := visit(records); err != nil {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		defer close(cuts)
		for {
			if err := r.coord.awaitResume(ctx); err != nil {
				return err
			}
			cut, err := reader.Cut(ctx, scanLimit)
			if err != nil {
				return err
			}
			select {
			case cuts <- cut:
			case <-ctx.Done():
				return ctx.Err()
			}
			if cut.Watermark.Done {
				return nil
			}
		}
	})
	if err := group.Wait(); !errors.Is(err, errScanned) {
		return err
	}
	return nil
}
