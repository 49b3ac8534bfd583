//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"

	"github.com/towline/towline/internal/testkit"
)

// baselines are the sides that this program plays itself, started as
// "bench +NAME ARGUMENT...".
var baselines = map[string]func(args []string) error{
	"+floor":   sendPieces,
	"+loop":    loopOverGroups,
	"+updates": loopOverRows,
}

// pieceEnd follows each piece in a floor's file.
const pieceEnd = '\x00'

// sendPieces takes URL METHOD TABLE FILE CONNECTIONS, and commits each piece of
// the file by itself.
func sendPieces(args []string) error {
	how, table := method(args[1]), args[2]
	connections, err := strconv.Atoi(args[4])
	if err != nil {
		return err
	}
	send, err := sender(args[0], how, table, connections)
	if err != nil {
		return err
	}
	f, err := os.Open(args[3])
	if err != nil {
		return err
	}
	defer f.Close()

	group, ctx := errgroup.WithContext(context.Background())
	// One more than the connections, so that none of them waits for the file.
	group.SetLimit(connections + 1)
	pieces := bufio.NewReaderSize(f, 1<<20)
	for ctx.Err() == nil {
		piece, err := pieces.ReadBytes(pieceEnd)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		group.Go(func() error { return send(piece[:len(piece)-1]) })
	}
	return group.Wait()
}

// sender returns what commits one piece. Its connections end with the process.
func sender(url string, how method, table string, connections int) (func(piece []byte) error, error) {
	if strings.HasPrefix(url, testkit.Postgres) {
		return copier(url, table, connections)
	}
	db, err := open(url)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	var sent atomic.Int64
	return func(piece []byte) error { return sendPiece(db, how, table, fmt.Sprint(sent.Add(1)), piece) }, nil
}

func sendPiece(db *sql.DB, how method, table, name string, piece []byte) error {
	if how != loadData {
		_, err := db.Exec(string(piece))
		return err
	}
	mysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(piece) })
	defer mysql.DeregisterReaderHandler(name)
	_, err := db.Exec(fmt.Sprintf("LOAD DATA LOCAL INFILE 'Reader::%s' INTO TABLE %s CHARACTER SET utf8mb4", name,
		table))
	return err
}

// loopOverGroups takes FROM TO GROUPS EACH, and is the loop that people write:
// query a group's rows, insert them into products in one statement, go on.
func loopOverGroups(args []string) error {
	from, err := open(args[0])
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := open(args[1])
	if err != nil {
		return err
	}
	defer to.Close()
	groups, _, err := cells(from, args[2])
	if err != nil {
		return err
	}
	for _, group := range groups {
		values, width, err := cells(from, args[3], group)
		if err != nil {
			return err
		}
		tuples := strings.Repeat(",(?"+strings.Repeat(",?", width-1)+")", len(values)/width)
		if _, err := to.Exec("INSERT INTO products VALUES "+tuples[1:], values...); err != nil {
			return err
		}
	}
	return nil
}

// cells returns a query's cells, row after row, and its number of columns.
func cells(db *sql.DB, query string, args ...any) (values []any, width int, err error) {
	rows, err := db.Query(query, args...)
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, 0, err
	}
	for rows.Next() {
		for range columns {
			values = append(values, new(string))
		}
		if err := rows.Scan(values[len(values)-len(columns):]...); err != nil {
			return nil, 0, err
		}
	}
	return values, len(columns), rows.Err()
}

// open takes what --db takes.
func open(address string) (*sql.DB, error) {
	if !strings.HasPrefix(address, "mysql://") {
		return sql.Open("sqlite", address)
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	return sql.Open("mysql", dataSource(u.Host, u.Path[1:]))
}

// dataSource is the driver's name for a database on the benchmark's server.
func dataSource(addr, name string) string {
	return fmt.Sprintf("root@tcp(%s)/%s?interpolateParams=true", addr, name)
}
