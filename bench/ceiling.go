//go:build unix

package main

import (
	"os"
	"path/filepath"
)

const (
	recordRate figure = "records a second"
	byteRate   figure = "bytes a second"
)

// ceilingRows is how far one streamer goes. Its worker and writer are other processes, and keep no rows. They still
// share the cores, so the rate is taken from the streamer's own CPU time.
func ceilingRows(b *bench) []row {
	_, d := mainData(b)
	alone := once(&side{name: "a streamer alone", run: func(r *trial) {
		input, c := r.text(d), r.cluster()
		c.add(nil, "worker")
		c.add(nil, "writer", "--db", r.database(r).URL)
		streamer := c.submit(input, "--discard", "--where", "false")
		c.finish(streamer)
		r.expect("records", streamer.Receipt().Read, d.count)
		info, err := os.Stat(filepath.Join(r.inputs, input))
		must(r, err)
		r.sample[recordRate] = float64(d.count) / 1e6 / streamer.CPU().Seconds()
		r.sample[byteRate] = float64(info.Size()) / 1e6 / streamer.CPU().Seconds()
	}})
	return []row{
		absolute("streamer-records", alone, recordRate, "%.1f million lines a second of its CPU", target{}),
		absolute("streamer-bytes", alone, byteRate, "%.0f MB a second of its CPU", target{}),
	}
}
