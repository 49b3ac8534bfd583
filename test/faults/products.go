//go:build unix

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/towline/towline/internal/testkit"
)

// ownClient is the scope of a story's jobs. The next client's rows must stay as they are.
const ownClient = 1

// products is a story about a table of products, and the model of that table.
type products struct {
	*story
	*model
	rules   rules
	mix     mix
	format  string   // csv, jsonl, or empty for a query
	others  []string // the other client's rows
	records []record // the source as it stands
	earlier pass     // what appends of earlier nights did with its start
}

func (s *story) tellProducts() {
	p := s.newProducts()
	for night := 0; s.goesOn(night); night++ {
		p.editByHand()
		p.runNight(night)
		if s.kind == "query-each" && p.rules.mode == "append" {
			break // it cannot grow
		}
	}
}

func (s *story) newProducts() *products {
	r := s.r
	reviewedMode := ""
	if s.kind == reviewedKind {
		reviewedMode = s.pickReviewed()
	}
	p := &products{story: s, rules: rules{mode: s.kind, exec: s.kind == "exec"}, format: pick(r, "csv", "jsonl")}
	if strings.HasPrefix(s.kind, "query") {
		p.format = ""
	}
	switch s.kind {
	case "query-by", "query-each", "exec", "shards":
		p.rules.mode = pick(r, "append", "append", "upsert")
	case "created":
		p.rules.mode = pick(r, "append", "upsert", "sync")
	case "serve":
		p.rules.mode = pick(r, "append", "append", "upsert", "sync", "replace")
	}
	mode := cmp.Or(reviewedMode, p.rules.mode)
	p.rules.mode, p.rules.reviewed = mode, reviewedMode != ""
	p.rules.planned = mode != "append" && p.format != "" && !p.rules.exec
	p.rules.byKey = mode != "append" && (mode != "replace" || chance(r, 0.5))
	// Without a key, nothing but the ledger stands between a record and its double.
	keyed := p.rules.byKey || chance(r, 0.4)
	p.model = newModel(schema{
		keyed: keyed, numbered: chance(r, 0.3), scoped: mode != "replace" && chance(r, 0.4),
		uniqueEAN: keyed && chance(r, 0.5), checked: chance(r, 0.5), referring: mode != "replace" && chance(r, 0.3),
		audited: mode != "replace" && s.size < largeRecords && chance(r, 0.2),
	})
	p.softDeletes = reviewedMode == "sync" && chance(r, 0.7)
	p.audited = p.audited && !p.softDeletes // marks come in no order that the model knows
	switch s.kind {
	case "created":
		p.schema = schema{keyed: p.rules.byKey, numbered: p.numbered, scoped: true, created: true}
		return p
	case "shards":
		p.schema = schema{keyed: keyed, numbered: p.numbered, checked: p.checked, shardKeys: s.size / 4}
	}
	p.createTable()
	if keyed && mode != "append" && p.shardKeys == 0 {
		var rows []string
		for _, rec := range (mix{schema: p.schema, first: 1}).generate(r, s.size*3/4) {
			p.put(fold(rec.product[sku]), rec.product)
			rows = append(rows, fmt.Sprintf("(%d,%s)", ownClient, literals(rec.product)))
		}
		p.insert(p.table, rows)
	}
	if p.audited {
		p.audit()
	}
	return p
}

// runNight makes a night's source, runs its job, and checks all that the job left.
func (p *products) runNight(night int) {
	appending := p.rules.mode == "append"
	if !appending {
		p.records, p.earlier = nil, pass{}
	}
	if !appending || night == 0 {
		p.mixAfresh(night)
	}
	p.mix.first = 1 + len(p.records) + p.r.IntN(p.size/10)
	fresh := p.mix.generate(p.r, p.size)
	p.records = append(p.records, fresh...)
	args, places := p.writeSource()

	j := p.newJob(len(fresh), slices.Concat(args, p.flags(), p.reviewFlags(night))...)
	j.query, j.once = p.format == "", appending && p.kind == "query-each"
	if p.shardKeys > 0 {
		j.target += "_{shard}"
	}
	if p.created && night == 0 {
		j.ambushes = 2
	}
	if p.writes = nil; p.audited {
		p.run(p.t, "DELETE FROM audit_"+p.table)
	}
	before := p.states()
	h := p.complete(j)
	// A run that is stopped after its last batch may be followed by one that reads the source again,
	// and a second pass can end differently, as when the first has freed a unique value.
	count := 1
	if !appending && h.runs > 1 {
		count = max(count, h.records/len(fresh))
	}
	var passes []pass
	for range count {
		done := p.load(p.rules, fresh)
		done.outcomes = slices.Concat(p.earlier.outcomes, done.outcomes)
		passes = append(passes, done)
	}
	last := passes[len(passes)-1]

	wants := map[string][]string{p.table: slices.Clone(p.others)}
	for _, row := range p.stored {
		table := p.tableOf(row[sku])
		wants[table] = append(wants[table], rowText(ownClient, row))
	}
	ean := "ean"
	if p.created { // it is text there, and an empty cell stays empty text
		ean = "NULLIF(ean, '')"
	}
	for table, want := range wants {
		p.compareRows("SELECT client, sku, name, "+p.priceText()+", stock, "+ean+" FROM "+table, want)
	}
	if p.audited {
		p.compareAudit()
	}
	if p.softDeletes {
		p.compareMarks()
	}
	if p.rules.reviewed {
		p.compareLog(night, before, passes)
		p.counts.add(jobCounts, reviewedKind, 1)
	}
	var rejects []string
	optional := map[string]bool{}
	for i, o := range last.outcomes {
		if o.rejected > 0 && o.optional > 0 {
			optional[places[i]] = true
		} else if o.rejected > 0 {
			rejects = append(rejects, places[i])
		}
	}
	p.compareRejects(j, rejects, optional)
	p.compareReceipts(h, passes, int64(len(p.earlier.outcomes)))
	p.matched(j, len(fresh))
	p.earlier = last
}

func rowText(client int, p product) string { return fmt.Sprint(client, "|", strings.Join(p[:], "|")) }

// mixAfresh decides what a new source is like. A large one has little trouble, or none of its
// batches would load ahead of its turn.
func (p *products) mixAfresh(night int) {
	r, trouble := p.r, 1.0
	if p.size >= largeRecords {
		trouble = 0.002
	}
	p.mix = mix{
		schema: p.schema, accents: p.database != testkit.SQLite, shuffled: chance(r, 0.5), night: night,
		changed: pick(r, 0.02, 0.02, 0.5, 1), repeated: pick(r, 0, 0.01, 0.2*trouble, 0.2*trouble), bad: pick(r, 0,
			0.01, 0.1) * trouble,
		broken: p.format != "" && p.rules.mode != "sync", keyless: p.rules.byKey && !p.rules.exec && chance(r, 0.2),
	}
	p.rules.filtered = chance(r, 0.3)
	if p.created { // it takes whatever comes, and has no defaults
		p.mix.bad = 0
		return
	}
	if p.format != "" && chance(r, 0.4) {
		p.mix.lacking[price+r.IntN(width-price)] = true
	}
	if p.format == "jsonl" {
		p.mix.sparse = pick(r, 0, 0.2*trouble)
	}
}

func (p *products) flags() []string {
	flags := []string{"--mode", p.rules.mode, "--max-rejects", "100%", "--accept-changes=true"}
	if p.rules.byKey {
		flags = append(flags, "--key", "sku")
	}
	if p.scoped {
		flags = append(flags, "--scope", fmt.Sprint("client=", ownClient))
	}
	if p.shardKeys > 0 {
		flags = append(flags, "--like", p.table)
	}
	if p.rules.mode == "sync" || p.rules.mode == "replace" {
		flags = append(flags, "--max-delete", "100%")
	}
	if p.rules.filtered {
		flags = append(flags, "--where", `name != "`+skipped+`"`)
	}
	if p.rules.exec {
		flags = append(flags, "--exec", program)
	}
	return flags
}
