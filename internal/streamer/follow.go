package streamer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/protocol"
	"github.com/towline/towline/internal/source"
	"github.com/towline/towline/internal/streamer/moved"
)

// maxMovesNoted is how many moved files, and how many reused paths, a receipt names.
const maxMovesNoted = 3

// follow gives an append's files the watermarks that they had before they were rotated, compressed
// or moved, and makes a new source of each file that has taken the place of one. The ledger keeps
// that only once the run begins.
func (r *run) follow(ctx context.Context) error {
	recipe, displaced := r.recipe(), false
	for _, in := range r.inputs {
		if !in.isFile() {
			continue
		}
		if err := r.checkRecipe(in, in.stored.mark, recipe); err != nil && !r.spec.Restart {
			return r.refusal(err)
		}
		err := r.verify(ctx, in)
		if err != nil && !errors.Is(err, source.ErrChanged) && !errors.Is(err, errRecipe) {
			return err
		}
		displaced = displaced || in.isDisplaced()
	}
	if !r.opened.Others && !displaced {
		return nil
	}
	var candidates []*moved.File
	var wereEmpty []string
	for i, in := range r.inputs {
		if in.stored.Done && in.stored.Records == 0 {
			wereEmpty = append(wereEmpty, in.id.Path)
		}
		if !in.isFile() || in.complete {
			continue
		}
		f := &moved.File{Source: in.source, Position: i, Name: in.name, Path: in.id.Path,
			Stored: atStart.Watermark, KnownHead: in.from.Head, Displaced: in.isDisplaced()}
		if !in.isNew() {
			f.Stored = new(in.unpack(in.stored.mark))
		}
		candidates = append(candidates, f)
	}
	search := func(search job.Search) ([]job.Watermark, error) { return r.otherFiles(ctx, search) }
	if err := moved.Match(ctx, candidates, search); err != nil {
		return err
	}
	found, edited := moved.Among(candidates, wereEmpty, r.spec.Restart)
	if edited != nil {
		const advice = "If it was rotated, name the rotated file too, or their folder"
		return r.refusal(fmt.Errorf("%w\n%s", r.inputs[edited.Position].verdict.mismatch, advice))
	}
	if len(found) == 0 {
		return nil
	}
	return r.reopen(ctx, found)
}

// isDisplaced reports whether a file was found to be another than its watermark's, and not just to have grown.
func (in *input) isDisplaced() bool {
	if in.verdict == nil {
		return false
	}
	_, grown := errors.AsType[*source.GrownError](in.verdict.mismatch)
	return errors.Is(in.verdict.mismatch, source.ErrChanged) && !grown
}

// otherFiles is the run's moved.Search.
func (r *run) otherFiles(ctx context.Context, search job.Search) ([]job.Watermark, error) {
	reply, err := r.call(ctx, protocol.Call{Search: &search})
	own := make(map[string]bool, len(r.inputs))
	for _, in := range r.inputs {
		own[in.name] = true
	}
	return slices.DeleteFunc(reply.Found, func(mark job.Watermark) bool { return own[mark.Source] }), err
}

// reopen opens the job again, with the moved files as the sources that they are.
func (r *run) reopen(ctx context.Context, found []*moved.File) error {
	open, inputs, terminated := r.openRequest(), make([]*input, len(r.inputs)), make([]bool, len(found))
	for i, f := range found {
		open.Moves = append(open.Moves, job.Move{Source: f.Position, From: f.From})
		inputs[f.Position], terminated[i] = r.inputs[f.Position], r.inputs[f.Position].from.Terminated
	}
	reply, err := r.call(ctx, protocol.Call{Open: &open})
	if err == nil {
		err = r.adoptAll(reply.Opened, inputs)
	}
	if err != nil {
		return err
	}
	var followed, reused []string
	for i, f := range found {
		if in := inputs[f.Position]; f.From != "" {
			r.changeFrom(in, func(from *job.Watermark) { from.Moved = in.name != in.id.Name })
			followed = append(followed, in.name+" was followed to "+in.id.Name)
		} else { // the same program writes it, and ends its lines alike
			r.changeFrom(in, func(from *job.Watermark) { from.Terminated = terminated[i] })
			reused = append(reused, in.id.Name+" is a new file at a used path, and goes by "+in.name)
		}
	}
	r.noteSome(followed, "followed")
	r.noteSome(reused, "new at used paths")
	return nil
}

func (r *run) noteSome(notes []string, what string) {
	if more := len(notes) - maxMovesNoted; more > 1 {
		notes = append(notes[:maxMovesNoted], fmt.Sprintf("%d more files were %s", more, what))
	}
	r.notes.add(notes...)
}
