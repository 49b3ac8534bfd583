package ledger

import (
	"context"
	"encoding/json"

	"github.com/towline/towline/internal/job"
)

// reportOwner is the owner in towline_blobs of every run's report.
var reportOwner = digest("report")

// report is what a run has to say beside its counts and its error.
type report struct {
	Notes []string `json:"notes,omitempty"`
	// Rejects holds the first of the rejects that stopped it, which no batch committed.
	Rejects []job.Reject `json:"rejects,omitempty"`
	// Sources says how the sources of those were read.
	Sources []job.Watermark `json:"sources,omitempty"`
	// Emptied says that it opened a table which had lost the rows of earlier runs.
	Emptied bool `json:"emptied,omitempty"`
}

// addToReport adds to the run's report. The run's row must be locked.
func (at *runScope) addToReport(ctx context.Context, c conn, more report) error {
	if len(more.Notes)+len(more.Rejects) == 0 && !more.Emptied {
		return nil
	}
	r, err := c.report(ctx, at.run.ID)
	if err != nil {
		return err
	}
	r.Emptied = r.Emptied || more.Emptied
	for _, note := range more.Notes {
		r.Notes = append(r.Notes, Clip(note))
	}
	if r.Rejects == nil {
		room := job.MaxUncommittedRejects
		for _, reject := range more.Rejects {
			reject.Source = storedName(at.sourceID(reject.Source), reject.Source)
			reject.Reason, reject.Text, reject.Key = Clip(reject.Reason), c.rejectText(reject), nil
			if room -= len(reject.Reason) + len(reject.Text); room >= 0 {
				r.Rejects = append(r.Rejects, reject)
			}
		}
		rejected := rejectsBySource(r.Rejects)
		for _, mark := range more.Sources {
			name := storedName(at.sourceID(mark.Source), mark.Source)
			if rejected[name] > 0 {
				mark = storable(mark.Reached())
				mark = job.Watermark{Source: name, Export: mark.Export, Spellings: mark.Spellings}
				r.Sources = append(r.Sources, mark)
			}
		}
	}
	data, _ := json.Marshal(r) // a report always encodes
	if err := c.exec(ctx, "DELETE FROM towline_blobs WHERE owner = ? AND run = ?", reportOwner, at.run.ID); err != nil {
		return err
	}
	return at.saveBlob(ctx, c, reportOwner, 0, data)
}

func (c conn) report(ctx context.Context, run string) (r report, err error) {
	data, err := c.blob(ctx, "owner = ? AND run = ?", reportOwner, run)
	if err != nil || data == nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	return r, err
}

// shapeOwner is the owner in towline_blobs of the shape that the run's sources should have. Tonight's
// file for a sync or replace may have another name than last night's.
func (at *runScope) shapeOwner() string {
	if at.whole() {
		return digest("shape", at.areaID)
	}
	return digest("shape", at.areaID, at.run.Series)
}

// shape returns nil if no run has left one.
func (at *runScope) shape(ctx context.Context, c conn) (shape *job.Shape, err error) {
	if at.mode == job.Append {
		return nil, nil
	}
	data, err := c.blob(ctx, "owner = ?", at.shapeOwner())
	if absent(err) || err == nil && data == nil {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &shape)
	}
	return shape, err
}

func (at *runScope) saveShape(ctx context.Context, c conn, shape *job.Shape) error {
	if shape == nil {
		return nil
	}
	data, _ := json.Marshal(shape) // a shape always encodes
	if err := c.exec(ctx, "DELETE FROM towline_blobs WHERE owner = ?", at.shapeOwner()); err != nil {
		return err
	}
	return at.saveBlob(ctx, c, at.shapeOwner(), 0, data)
}

// blob joins the parts that a condition selects.
func (c conn) blob(ctx context.Context, where string, args ...any) (data []byte, err error) {
	parts, err := c.texts(ctx, "SELECT data FROM towline_blobs WHERE "+where+" ORDER BY run, number", args...)
	for _, part := range parts {
		data = append(data, part...)
	}
	return data, err
}
