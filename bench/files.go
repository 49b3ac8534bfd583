//go:build unix

package main

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/towline/towline/internal/testkit"
)

// file returns name, after writing that input unless it is there already.
// write may leave its errors in w.
func (r *trial) file(name string, write func(w *bufio.Writer)) string {
	path := filepath.Join(r.inputs, name)
	if _, err := os.Stat(path); err == nil {
		return name
	}
	must(r, os.MkdirAll(filepath.Dir(path), 0o755))
	f, err := os.Create(path + ".partial")
	must(r, err)
	defer f.Close()
	w := bufio.NewWriter(f)
	write(w)
	must(r, w.Flush())
	// Written back later, a large input would compete with the timed run.
	if info, err := f.Stat(); err != nil || info.Size() > 1<<20 {
		must(r, f.Sync())
	}
	must(r, os.Rename(f.Name(), path))
	return name
}

// put writes text to w, whose Flush reports any error.
func put(w *bufio.Writer, pieces ...string) {
	for _, piece := range pieces {
		_, _ = w.WriteString(piece)
	}
}

// lines returns a file of count lines, starting at line first.
func (r *trial) lines(name string, first, count int) string {
	return r.file(name, func(w *bufio.Writer) {
		for i := range count {
			put(w, line(first+i), "\n")
		}
	})
}

// text returns the file from which the main job makes the weights d.
func (r *trial) text(d dataset) string { return r.lines(d.name+".txt", 0, d.count) }

// source returns d as a file of the given format.
func (r *trial) source(d dataset, format string) string {
	switch format {
	case "csv":
		return r.csv(d.name, d, d.rows)
	case "xlsx":
		return r.file(d.name+".xlsx", func(w *bufio.Writer) { must(r, writeWorkbook(w, d)) })
	case "parquet":
		return r.file(d.name+".parquet", func(w *bufio.Writer) { must(r, writeParquet(w, d)) })
	case "xml":
		return r.file(d.name+".xml", func(w *bufio.Writer) { writeXML(w, d) })
	case "json":
		return r.file(d.name+".json", func(w *bufio.Writer) { writeObjects(w, d, "[\n", ",\n", "\n]\n") })
	default:
		return r.file(d.name+".jsonl", func(w *bufio.Writer) { writeObjects(w, d, "", "\n", "\n") })
	}
}

// csv returns a file with d's header and the given records.
func (r *trial) csv(name string, d dataset, records iter.Seq[[]string]) string {
	return r.file(name+".csv", func(w *bufio.Writer) {
		out := csv.NewWriter(w)
		must(r, out.Write(d.names()))
		for record := range records {
			must(r, out.Write(record))
		}
		out.Flush()
	})
}

func writeObjects(w *bufio.Writer, d dataset, before, between, after string) {
	put(w, before)
	for i := range d.count {
		if i > 0 {
			put(w, between)
		}
		opening := "{"
		for c, cell := range d.row(i) {
			put(w, opening, `"`, d.columns[c].name, `":`, d.columns[c].literal(cell, `"`))
			opening = ","
		}
		put(w, "}")
	}
	put(w, after)
}

func (c column) literal(cell, quote string) string {
	if c.numeric() {
		return cell
	}
	return quote + cell + quote
}

func writeXML(w *bufio.Writer, d dataset) {
	put(w, `<?xml version="1.0" encoding="UTF-8"?>`, "\n<products>\n")
	for row := range d.rows {
		put(w, "  <product>")
		for c, cell := range row {
			put(w, "<", d.columns[c].name, ">", cell, "</", d.columns[c].name, ">")
		}
		put(w, "</product>\n")
	}
	put(w, "</products>\n")
}

// writeWorkbook writes numbers as numbers and, as Excel does, text as shared strings.
func writeWorkbook(w *bufio.Writer, d dataset) error {
	const sheet = "Sheet1"
	book := excelize.NewFile()
	defer book.Close()
	header := d.names()
	if err := book.SetSheetRow(sheet, "A1", &header); err != nil {
		return err
	}
	cells := make([]any, len(d.columns))
	for i := range d.count {
		for c, cell := range d.row(i) {
			cells[c] = cell
			if number, err := strconv.ParseFloat(cell, 64); err == nil && d.columns[c].numeric() {
				cells[c] = number
			}
		}
		if err := book.SetSheetRow(sheet, fmt.Sprint("A", i+2), &cells); err != nil {
			return err
		}
	}
	return book.Write(w)
}

// A method is how the bare database takes finished rows.
type method string

const (
	loadData method = "load"
	insert   method = "insert"
	upsert   method = "upsert"
)

// The rows in each of the floor's statements, unless they are so long that they pass pieceBytes.
const rowsPerLoad, rowsPerInsert, pieceBytes = 20_000, 5_000, 4 << 20

// pieces returns a file of d's rows, ready for the database: tab-separated
// data or whole statements, each piece ending in pieceEnd.
func (r *trial) pieces(d dataset, how method) string {
	size, head, tail := rowsPerLoad, "", ""
	if how != loadData {
		size, head = rowsPerInsert, "INSERT INTO "+d.table+" VALUES "
	}
	size = min(size, pieceBytes/len(d.tuple(0)))
	name := d.name + "." + string(how)
	if how == upsert {
		tail = " AS new ON DUPLICATE KEY UPDATE " + d.assignments("new.%s")
		if r.server.Kind == testkit.MariaDB {
			name, tail = name+"-mariadb", " ON DUPLICATE KEY UPDATE "+d.assignments("VALUES(%s)")
		}
	}
	return r.file(name, func(w *bufio.Writer) {
		for first := 0; first < d.count; first += size {
			put(w, head)
			for i := first; i < min(first+size, d.count); i++ {
				switch {
				case how == loadData:
					put(w, strings.Join(d.row(i), "\t"), "\n")
				case i == first:
					put(w, d.tuple(i))
				default:
					put(w, ",", d.tuple(i))
				}
			}
			put(w, tail, string(pieceEnd))
		}
	})
}

func (d dataset) tuple(i int) string {
	row := d.row(i)
	for c := range row {
		row[c] = d.columns[c].literal(row[c], "'")
	}
	return "(" + strings.Join(row, ",") + ")"
}

// assignments sets every column but the first, the key, to its name put into newValue.
func (d dataset) assignments(newValue string) string {
	var list []string
	for _, name := range d.names()[1:] {
		list = append(list, name+"="+fmt.Sprintf(newValue, name))
	}
	return strings.Join(list, ",")
}
