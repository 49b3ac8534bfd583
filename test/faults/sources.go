//go:build unix

package main

import (
	"fmt"
	"strings"
)

// groupRecords is about how many rows one group of --each has.
const groupRecords = 60

// writeSource puts the records where the job reads them. It returns the arguments that name the
// source, and each record's place as a reject would have it.
func (p *products) writeSource() (args, places []string) {
	if p.format == "" {
		return p.fillSourceTable()
	}
	// An append's one file grows. Other modes have a second file, whose records win.
	parts := [][]record{p.records}
	if half := len(p.records) / 2; p.rules.mode != "append" {
		parts = [][]record{p.records[:half], p.records[half:]}
	}
	for i, part := range parts {
		file, spell := fmt.Sprintf("part%d.%s", i, p.format), p.mix.jsonl
		var lines []string
		if p.format == "csv" {
			lines, spell = append(lines, p.mix.header()), p.mix.csv
		}
		for _, rec := range part {
			lines = append(lines, spell(rec))
			places = append(places, place(file, len(lines), lines[len(lines)-1]))
		}
		p.shell.Write(file, strings.Join(lines, "\n")+"\n")
		args = append(args, file)
	}
	return args, places
}

func (p *products) fillSourceTable() (args, places []string) {
	table := "from_" + p.table
	if len(p.earlier.outcomes) == 0 {
		p.run(p.t, "DELETE FROM "+table)
	}
	var rows []string
	for i, rec := range p.records {
		places = append(places, place("", i+1, ""))
		if i >= len(p.earlier.outcomes) {
			rows = append(rows,
				fmt.Sprintf("(%d,%d,%s)", i+1, i/max(groupRecords, p.size/groupRecords), literals(rec.product)))
		}
	}
	p.insert(table, rows)
	selection := "SELECT id, " + strings.Join(columnNames[:], ", ") + " FROM " + table
	if p.kind == "query-by" {
		return []string{"--query", selection, "--by", "id"}, places
	}
	return []string{"--query", "SELECT DISTINCT lot FROM " + table + " ORDER BY lot", "--each",
		selection + " WHERE lot = ?"}, places
}
