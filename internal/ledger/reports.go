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
