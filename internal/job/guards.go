package job

import (
	"errors"
	"fmt"
	"strings"

	"github.com/towline/towline/internal/phrase"
)

const (
	// plainlyWrongRejects is how many rejects a job may have without --max-rejects even if they
	// are most of its records. Past that, more than half means the wrong file or the wrong flags.
	plainlyWrongRejects = 100
	// fewRecords is the size from which a job that rejects every record is plainly wrong, too.
	fewRecords = 10
	// minJudgedRecords is how many records a percentage needs before the source ends, so that a
	// few bad ones at the top of a file do not stop it.
	minJudgedRecords = 10_000
	// maxQuotedReason bounds the reason of a reject that an error quotes.
	maxQuotedReason = 1000
)

// These keep an empty or cut-off file from emptying the table, where --max-delete is not given.
var (
	defaultMaxDelete = Limit{Given: true, Value: 10, Percent: true}
	defaultMaxShrink = Limit{Given: true, Value: 50, Percent: true}
)

// CheckRejects returns an error if too many of the records that were read are rejected. ended says
// that no more will come. The error quotes the first of latest, which are not yet committed.
func (t Target) CheckRejects(rejected, read int64, ended bool, latest []Reject) error {
	limit := t.MaxRejects
	plainlyWrong := rejected > plainlyWrongRejects && rejected*2 > read ||
		ended && rejected == read && read >= fewRecords
	var message strings.Builder
	switch {
	case !limit.Given && plainlyWrong:
		fmt.Fprintf(&message, "%d of %d records were rejected, so the source, the function or the flags look wrong; "+
			"to land the rest anyway, run again with --max-rejects 100%%", rejected, read)
	case limit.Given && limit.Exceeded(rejected, read) && (!limit.Percent || ended || read >= minJudgedRecords):
		fmt.Fprintf(&message, "%d of %d records were rejected, which is more than --max-rejects %s; "+
			"fix the source, or run again with a higher limit", rejected, read, limit)
	case !limit.Given && t.Mode == Replace && ended && rejected > 0:
		fmt.Fprintf(&message, "%s was not replaced, because %d of the records were rejected; "+
			"fix the source, or run again with --max-rejects %d to do without them", t.Table, rejected, rejected)
	default:
		return nil
	}
	for _, reject := range latest[:min(len(latest), MaxExamples)] {
		fmt.Fprintf(&message, "\n  %s:%d: %s", reject.Source, reject.Line, phrase.Clip(reject.Reason, maxQuotedReason))
	}
	return errors.New(message.String())
}

// CheckDeletes returns an error if a sync would delete too many of the rows that its scope has.
func (t Target) CheckDeletes(label string, missing, stored int64) error {
	limit := t.MaxDelete
	if !limit.Given {
		limit = defaultMaxDelete
	}
	if !limit.Exceeded(missing, stored) {
		return nil
	}
	return fmt.Errorf("the source lacks %d of the %d rows in %s, which is more than --max-delete %s, "+
		"so none was deleted; if it is complete, run again with --max-delete %d",
		missing, stored, label, limit, missing)
}

// CheckShrink returns an error if a replace would leave too few of the table's rows.
func (t Target) CheckShrink(before, after int64) error {
	limit := t.MaxDelete
	if !limit.Given {
		limit = defaultMaxShrink
	}
	if !limit.Exceeded(before-after, before) {
		return nil
	}
	return fmt.Errorf("%s was not replaced: it has %d rows and the source gives %d, "+
		"a loss of more than --max-delete %s; if the source is complete, run again with --max-delete %d",
		t.Table, before, after, limit, before-after)
}
