package postgres

import (
	"bytes"
	"cmp"
	"context"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/towline/towline/internal/db"
)

// The numbers of the types that the driver knows. They are the same on every server.
const (
	boolType        = 16
	byteaType       = 17
	int8Type        = 20
	int2Type        = 21
	int4Type        = 23
	float4Type      = 700
	float8Type      = 701
	bpcharType      = 1042
	timestamptzType = 1184
)

// inUTC follows an instant's text.
const inUTC = "+00"

// parameters leaves the type of each argument to the server, as that does for a quoted literal.
func parameters(args []driver.NamedValue) (values [][]byte, types []uint32, formats []int16) {
	values, types, formats = make([][]byte, len(args)), make([]uint32, len(args)), make([]int16, len(args))
	for i, arg := range args {
		switch v := arg.Value.(type) {
		case nil:
		case string:
			values[i] = append([]byte{}, v...)
		case []byte:
			values[i], formats[i] = v, 1 // the binary form of both bytea and text
		case db.Instant:
			values[i] = appendInstant(nil, v)
		case int64:
			values[i] = strconv.AppendInt(nil, v, 10)
			if v != int64(int32(v)) { // it may be compared with a narrower column
				types[i] = int8Type
			}
		default:
			values[i] = fmt.Append(nil, v)
		}
	}
	return values, types, formats
}

// appendInstant appends a time in UTC with its zone. The infinities have none.
func appendInstant(dst, utc []byte) []byte {
	dst = append(dst, utc...)
	if bytes.HasSuffix(utc, []byte("infinity")) {
		return dst
	}
	return append(dst, inUTC...)
}

// rows gives integers, finite floats and truths as such, and the rest as bytes that hold until the next row.
// Instants are in UTC, and a char(n) has no padding.
type rows struct {
	ctx     context.Context //nolint:containedctx // that of the query
	conn    *conn
	results *pgconn.MultiResultReader
	reader  *pgconn.ResultReader
	names   []string
	types   []uint32
	tag     pgconn.CommandTag
	closed  bool
	err     error
}

func newRows(ctx context.Context, c *conn, results *pgconn.MultiResultReader) *rows {
	r := &rows{ctx: ctx, conn: c, results: results, reader: results.ResultReader()}
	for _, f := range r.reader.FieldDescriptions() {
		r.names, r.types = append(r.names, f.Name), append(r.types, f.DataTypeOID)
	}
	return r
}

func (r *rows) Columns() []string { return r.names }

func (r *rows) Close() error {
	if !r.closed {
		var err error
		r.tag, err = r.reader.Close()
		r.closed, r.err = true, r.conn.failure(r.ctx, cmp.Or(r.results.Close(), err))
	}
	return r.err
}

func (r *rows) Next(dest []driver.Value) error {
	if r.closed || !r.reader.NextRow() {
		return cmp.Or(r.Close(), io.EOF)
	}
	for i, text := range r.reader.Values() {
		dest[i] = valueOf(r.types[i], text)
	}
	return nil
}

// valueOf may overwrite text.
func valueOf(oid uint32, text []byte) driver.Value {
	if text == nil {
		return nil
	}
	switch oid {
	case int2Type, int4Type, int8Type:
		n, _ := strconv.ParseInt(string(text), 10, 64)
		return n
	case float4Type:
		if f, _ := strconv.ParseFloat(string(text), 32); isFinite(f) {
			return float32(f)
		}
	case float8Type:
		if f, _ := strconv.ParseFloat(string(text), 64); isFinite(f) {
			return f
		}
	case boolType:
		return text[0] == 't'
	case byteaType:
		n, _ := hex.Decode(text, text[len(`\x`):])
		return text[:n]
	case bpcharType:
		return text[:len(bytes.TrimRight(text, " "))]
	case timestamptzType:
		return toUTC(text)
	}
	return text
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

// toUTC leaves an infinity as it is, and a year that has not four digits, which no column then takes.
func toUTC(text []byte) []byte {
	if utc, is := bytes.CutSuffix(text, []byte(inUTC)); is {
		return utc
	}
	for _, zone := range []string{"-07", "-07:00", "-07:00:00"} {
		if t, err := time.Parse(time.DateTime+zone, string(text)); err == nil {
			return t.UTC().AppendFormat(text[:0], time.DateTime+".999999")
		}
	}
	return text
}
