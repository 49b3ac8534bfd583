//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// reviewedKind is another kind of job, with --check, --changes and, in a sync, --on-missing.
const reviewedKind = "reviewed"

// check refuses one stock, and a steep fall. passesCheck is the model's idea of it.
const check = "stock != 13 and (old == nil or stock > old.stock - 60)"

func passesCheck(old product, known bool, next product) bool {
	before, _ := strconv.Atoi(old[stock])
	after, _ := strconv.Atoi(next[stock])
	return after != 13 && (!known || after > before-60)
}

// pickReviewed turns the story into one of a kind that meets stored rows, and returns its mode.
func (s *story) pickReviewed() (mode string) {
	s.kind = pick(s.r, "sync", "sync", "sync", "serve", "query-by", "upsert", "update", "shards", "exec")
	if s.kind == "exec" && s.size >= largeRecords {
		s.kind = "sync"
	}
	switch s.kind {
	case "serve", "query-by":
		return "sync"
	case "shards", "exec":
		return "upsert"
	}
	return s.kind
}

func (p *products) logTable(night int) string { return fmt.Sprint("log_", p.table, "_", night) }

func (p *products) reviewFlags(night int) []string {
	if !p.rules.reviewed {
		return nil
	}
	flags := []string{"--check", check, "--changes", p.logTable(night)}
	if p.softDeletes {
		flags = append(flags, "--on-missing", "gone=now()")
	}
	return flags
}

// state is a row as the log shows it, or empty if there is none.
func (m *model) state(key string) string {
	row, known := m.stored[key]
	if !known {
		return ""
	}
	return fmt.Sprint(strings.Join(row[:], "|"), " ", m.marked[key])
}

func (m *model) states() map[string]string {
	states := map[string]string{}
	for key := range m.stored {
		states[key] = m.state(key)
	}
	return states
}

func (p *products) loggedState(document string) string {
	if document == null {
		return ""
	}
	var values map[string]*string
	must(p.t, json.Unmarshal([]byte(document), &values))
	var row product
	for i, column := range columnNames {
		if row[i] = null; values[column] != nil {
			row[i] = *values[column]
		}
	}
	return fmt.Sprint(strings.Join(row[:], "|"), " ", values["gone"] != nil)
}

// compareLog replays a night's log on the rows as they were before it. Each entry must start where the last one of
// its key ended, and all must lead to the model's rows. So one that is lost or doubled shows.
func (p *products) compareLog(night int, before map[string]string, passes []pass) {
	entries := p.rows(p.t, "SELECT sku, change_kind, old_row, new_row FROM "+p.logTable(night)+" ORDER BY change_id")
	replayed := maps.Clone(before)
	for _, e := range entries {
		key, old, next := fold(e[0]), p.loggedState(e[2]), p.loggedState(e[3])
		kind := "update"
		switch {
		case old == "":
			kind = "insert"
		case next == "":
			kind = "delete"
		case strings.HasSuffix(next, " true"):
			kind = "mark"
		}
		if old != replayed[key] || old == next || e[1] != kind {
			p.t.Fatalf("%s has the entry %q for a row that was %q", p.logTable(night), e, replayed[key])
		}
		replayed[key] = next
	}
	lines := func(states map[string]string) (lines []string) {
		for _, state := range states {
			if state != "" {
				lines = append(lines, state)
			}
		}
		return lines
	}
	compare(p.t, "rows that "+p.logTable(night)+" leads to", lines(replayed), lines(p.states()))

	var least, most int64
	for _, done := range passes {
		least, most = least+done.deleted, most+done.deleted
		for _, o := range done.outcomes {
			least, most = least+o.written*(1-o.optional), most+o.written
		}
	}
	if n := int64(len(entries)); n < least || n > most {
		p.t.Fatalf("%s has %d entries, and the model from %d to %d", p.logTable(night), n, least, most)
	}
}

func (p *products) compareMarks() {
	var want []string
	for key, marked := range p.marked {
		if marked {
			want = append(want, fmt.Sprint(ownClient, "|", p.stored[key][sku]))
		}
	}
	p.compareRows("SELECT client, sku FROM "+p.table+" WHERE gone IS NOT NULL", want)
}
