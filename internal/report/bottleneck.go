package report

import "github.com/towline/towline/internal/job"

// limit puts a bottleneck into words.
type limit struct {
	Cause  string `json:"cause"`
	Advice string `json:"advice"`
	Stall  bool   `json:"stall"` // nothing moves until somebody acts or something returns
}

func isPaused(s job.Status) bool { return s.Bottleneck == job.Paused || s.Bottleneck == job.Pausing }

// limitOf says what holds a run back.
func limitOf(s job.Status) limit {
	if s.Bottleneck == job.OnTarget && s.Detail != "" {
		return databaseFails
	}
	return limits[s.Bottleneck]
}

// Cause words a bottleneck.
func Cause(b job.Bottleneck) string { return limits[b].Cause }

var databaseFails = limit{
	Cause:  "waiting on the database",
	Advice: "Nothing is lost. The job keeps trying for ten minutes, and goes on by itself once it can write.",
	Stall:  true,
}

var limits = map[job.Bottleneck]limit{
	job.Starting: {
		Cause:  "starting",
		Advice: "The target is being checked, and what earlier runs committed is being found.",
	},
	job.Surveying: {
		Cause: "surveying the source",
		Advice: "The source is read once beforehand to settle column types and spellings. " +
			"An existing table, --decimal and --date-order can spare this pass.",
	},
	job.Planning: {
		Cause:  "reading, to check before writing",
		Advice: "The whole source is read and sorted first, so that a job which is refused has changed nothing.",
	},
	job.Comparing: {
		Cause:  "comparing with the table",
		Advice: "Each row is compared with the table. Only those that differ will be written.",
	},
	job.OnSource: {
		Cause: "waiting on the source",
		Advice: "Workers and writers have room. " +
			"A faster disk or link, zstd in place of gzip, or an index for the query would help.",
	},
	job.OnWorkers: {
		Cause: "waiting on workers",
		Advice: "The function is the slow part. " +
			"Raise --in-flight or --workers if it mostly waits, or attach workers on other machines if it computes.",
	},
	job.NoWorkers: {
		Cause: "no workers",
		Advice: "Attach a worker. For a job with a program, start it with the same --exec or --python, " +
			"and the same script.",
		Stall: true,
	},
	job.SlowItem: {
		Cause: "waiting on one slow item",
		Advice: "Records commit in order, so more workers would not help. " +
			"Look at the straggler, or at the record that it is stuck on.",
	},
	job.OnRetries: {
		Cause:  "slowed by retries",
		Advice: "Most calls asked for a retry, so fewer are in flight. Their number rises again as they succeed.",
	},
	job.Outage: {
		Cause: "waiting for calls to succeed",
		Advice: "Every call asks for a retry. Nothing is rejected for that, and the job goes on by itself when one " +
			"succeeds. If these records never can, stop the job and run it with --retries 0.",
		Stall: true,
	},
	job.OnRate: {
		Cause:  "held to --rate",
		Advice: "The job is going as fast as it was told to. `streamer control JOB rate N` changes that.",
	},
	job.OnTarget: {
		Cause: "waiting on the database",
		Advice: "More workers would not help. Try more --writers, fewer secondary indexes, " +
			"or a larger cache and log in the server; on MySQL, also local_infile on.",
	},
	job.NoWriter: {
		Cause:  "no writer",
		Advice: "Start a writer with --db, or check that the one you have can reach its database.",
		Stall:  true,
	},
	job.OnReplica: {
		Cause: "waiting on a lagging replica",
		Advice: "Writing goes on when the replica catches up. Raise --max-lag, " +
			"or give the replica more parallel appliers.",
	},
	job.OnNATS: {
		Cause:  "waiting on NATS",
		Advice: "Check that the NATS server is up and can be reached. The job goes on by itself when it is.",
		Stall:  true,
	},
	job.Pausing: {
		Cause:  "pausing",
		Advice: "The job starts nothing new, and finishes what it has begun.",
	},
	job.Paused: {
		Cause:  "paused",
		Advice: "The job holds no lock or transaction, and waits for as long as it takes.",
	},
	job.Finishing: {
		Cause: "finishing",
		Advice: "Every record is committed. " +
			"A sync now deletes what the source no longer has, and a replace swaps its table in.",
	},
}
