package live

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/towline/towline/internal/job"
)

// journalFormat is the version of all that the journal stores. docs/live-api.md describes it.
const journalFormat = 1

const journalFile = "journal.db"

var journalSchema = fmt.Sprintf(`
	CREATE TABLE journal (id TEXT NOT NULL, next INTEGER NOT NULL, target TEXT NOT NULL, description TEXT NOT NULL);
	CREATE TABLE inbox (lines BLOB NOT NULL);
	CREATE TABLE updates (
		shard TEXT NOT NULL, last INTEGER NOT NULL, count INTEGER NOT NULL, lines BLOB NOT NULL,
		UNIQUE (shard, last));
	INSERT INTO journal VALUES (lower(hex(randomblob(8))), 1, '', '');
	PRAGMA user_version = %d`, journalFormat)

// sparePages is how many empty pages of 4 KiB the file keeps for new updates, and freedPages how
// many more one trim gives back to the disk.
const sparePages, freedPages = 4096, 512

// chunk is consecutive updates of one table.
type chunk struct {
	shard string
	last  int64 // the last one's number, once they have left the inbox; the others count up to it
	count int64
	lines []byte // JSON Lines, as they came
}

func (c *chunk) first() int64 { return c.last - c.count + 1 }

// journal holds updates from their acknowledgement to their commit. Its one connection keeps the
// file locked, and the system frees that lock however the process ends.
//
// Updates arrive in the inbox, where a sync writes a page or two whatever their tables. Before a
// flush they are grouped by table, so that one table can be trimmed while another is stuck.
type journal struct {
	id   string // 16 hex digits
	path string

	// onDrained hears of parts as they get their numbers, before anyone can read them.
	onDrained func([]*part)

	mu        sync.Mutex
	db        *sql.DB
	next      int64   // the number of the next update
	inbox     []*part // as its table has them
	inboxLoad load
}

func openJournal(dir string, filed func([]*part)) (*journal, error) {
	j := &journal{path: filepath.Join(dir, journalFile), onDrained: filed}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("--journal: %w", err)
	}
	file, err := sqlite.NewConnector("file:" + url.PathEscape(j.path))
	if err != nil {
		return nil, j.failed(err)
	}
	j.db = sql.OpenDB(file)
	j.db.SetMaxOpenConns(1)
	if err = j.prepare(); err == nil {
		return j, nil
	}
	_ = j.db.Close() // nothing was written
	if e, ok := errors.AsType[*sqlite.Error](err); ok && e.Code()&0xFF == sqlite3.SQLITE_BUSY {
		return nil, fmt.Errorf("another process is using the journal %s: stop it, "+
			"or give this one a --journal of its own", j.path)
	}
	return nil, j.failed(err)
}

// journalError is a failure of the journal, and so neither a table's nor the database's.
type journalError struct{ error }

func (j *journal) failed(err error) error {
	if err == nil {
		return nil
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	if ok && (e.Code() == sqlite3.SQLITE_FULL || e.Code()&0xFF == sqlite3.SQLITE_IOERR) {
		return journalError{fmt.Errorf("the journal %s: %w; its disk is full or failing: make room there, "+
			"and keep the journal's files", j.path, err)}
	}
	return journalError{fmt.Errorf("the journal %s: %w", j.path, err)}
}

// probe makes a write that changes nothing.
func (j *journal) probe() error {
	return j.failed(j.transact(func() error {
		_, err := j.db.Exec(fmt.Sprintf("PRAGMA user_version = %d", journalFormat))
		return err
	}))
}

func (j *journal) prepare() error {
	_, err := j.db.Exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
		PRAGMA synchronous = FULL; PRAGMA fullfsync = ON`)
	if err != nil {
		return err
	}
	err = j.transact(func() error {
		var format int
		if err := j.db.QueryRow("PRAGMA user_version").Scan(&format); err != nil {
			return err
		}
		if format > journalFormat {
			return fmt.Errorf("it has format %d, and this release of Towline knows only format %d; upgrade Towline",
				format, journalFormat)
		}
		if format == 0 {
			if _, err := j.db.Exec(journalSchema); err != nil {
				return err
			}
		}
		return j.db.QueryRow("SELECT id, next FROM journal").Scan(&j.id, &j.next)
	})
	if err != nil {
		return err
	}
	return j.recoverInbox()
}

func (j *journal) transact(f func() error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.commit(f)
}

// commit returns once f's changes are on the disk. j.mu is held.
func (j *journal) commit(f func() error) error {
	if _, err := j.db.Exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := f()
	if err == nil {
		_, err = j.db.Exec("COMMIT")
	}
	if err != nil {
		_, _ = j.db.Exec("ROLLBACK") // after some errors SQLite has done so itself
	}
	return err
}

// oldest returns a table's first chunks, up to the one that fills a batch.
func (j *journal) oldest(shard string) ([]chunk, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	rows, err := j.db.Query("SELECT last, count, lines FROM updates WHERE shard = ? ORDER BY last", shard)
	if err != nil {
		return nil, j.failed(err)
	}
	defer rows.Close()
	var chunks []chunk
	for taken := (load{}); !taken.fills(batchLimit) && rows.Next(); {
		c := chunk{shard: shard}
		if err := rows.Scan(&c.last, &c.count, &c.lines); err != nil {
			return nil, j.failed(err)
		}
		chunks, taken = append(chunks, c), taken.plus(c.load())
	}
	return chunks, j.failed(rows.Err())
}

// trim removes batches that are committed.
func (j *journal) trim(batches []*batch) error {
	return j.failed(j.transact(func() error {
		for _, b := range batches {
			_, err := j.db.Exec("DELETE FROM updates WHERE shard = ? AND last <= ?", b.queue.shard, b.last)
			if err != nil {
				return err
			}
		}
		var free int
		err := j.db.QueryRow("PRAGMA freelist_count").Scan(&free)
		if err == nil && free > sparePages {
			_, err = j.db.Exec(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", freedPages))
		}
		return err
	}))
}

// backlog returns what each table has waiting.
func (j *journal) backlog() (map[string]load, error) {
	loads := map[string]load{}
	var shard string
	var count, size int64
	err := j.each("SELECT shard, count, length(lines) FROM updates", []any{&shard, &count, &size}, func() error {
		loads[shard] = loads[shard].plus(load{count, size})
		return nil
	})
	return loads, j.failed(err)
}

// description is a table as the database last described it, and the flags that it was asked with.
type description struct {
	Spec  job.Target `json:"spec"`
	Table job.Table  `json:"table"`
}

// loadDescription returns the target that the journal's updates are for, and its last description.
func (j *journal) loadDescription() (target string, d description, err error) {
	var text []byte
	err = j.db.QueryRow("SELECT target, description FROM journal").Scan(&target, &text)
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &d)
	}
	return target, d, j.failed(err)
}

func (j *journal) saveDescription(target string, d description) error {
	text, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return j.failed(j.transact(func() error {
		_, err := j.db.Exec("UPDATE journal SET target = ?, description = ?", target, string(text))
		return err
	}))
}

func (j *journal) close() error { return j.failed(j.db.Close()) }

// each scans each row of a query into dest, and calls f.
func (j *journal) each(query string, dest []any, f func() error) error {
	rows, err := j.db.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		if err = rows.Scan(dest...); err == nil {
			err = f()
		}
	}
	return cmp.Or(err, rows.Err())
}
