//go:build unix

package main

import (
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
)

// writeParquet gives each column its own type, and compresses with Snappy as most writers do.
func writeParquet(w io.Writer, d dataset) error {
	group := parquet.Group{}
	for _, c := range d.columns {
		group[c.name] = parquet.Optional(c.parquetNode())
	}
	schema := parquet.NewSchema(d.table, group)
	positions := make([]int, len(d.columns)) // a group sorts its fields
	for i, c := range d.columns {
		leaf, _ := schema.Lookup(c.name)
		positions[i] = leaf.ColumnIndex
	}
	out := parquet.NewWriter(w, schema, parquet.Compression(&parquet.Snappy))
	values := make(parquet.Row, len(d.columns))
	for cells := range d.rows {
		for i, cell := range cells {
			value, err := d.columns[i].parquetValue(cell)
			if err != nil {
				return err
			}
			values[positions[i]] = value.Level(0, 1, positions[i])
		}
		if _, err := out.WriteRows([]parquet.Row{values}); err != nil {
			return err
		}
	}
	return out.Close()
}

func (c column) parquetNode() parquet.Node {
	switch {
	case c.decimal():
		return parquet.Decimal(2, 12, parquet.Int64Type)
	case c.numeric():
		return parquet.Int(64)
	case c.sqlType == "DATE":
		return parquet.Date()
	}
	return parquet.String()
}

func (c column) parquetValue(cell string) (parquet.Value, error) {
	switch {
	case c.numeric():
		n, err := strconv.ParseInt(strings.Replace(cell, ".", "", 1), 10, 64)
		return parquet.Int64Value(n), err
	case c.sqlType == "DATE":
		day, err := time.Parse(time.DateOnly, cell)
		return parquet.Int32Value(int32(day.Unix() / (24 * 60 * 60))), err
	}
	return parquet.ByteArrayValue([]byte(cell)), nil
}
