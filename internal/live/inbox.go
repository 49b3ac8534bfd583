package live

import (
	"bytes"
)

// add puts parts into the inbox, as one row in which each line starts with its table and a tab.
// It calls stored once they are on the disk, and before they can leave the inbox.
func (j *journal) add(parts []*part, stored func([]*part)) error {
	var added load
	var names int64
	for _, p := range parts {
		added, names = added.plus(p.load()), names+p.count*int64(len(p.shard)+1)
	}
	lines := make([]byte, 0, names+added.bytes)
	for _, p := range parts {
		for line := range bytes.Lines(p.lines) {
			lines = append(append(append(lines, p.shard...), '\t'), line...)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.inboxLoad.fills(batchLimit) { // which bounds the inbox in memory
		if err := j.drainInboxLocked(); err != nil {
			return j.failed(err)
		}
	}
	if _, err := j.db.Exec("INSERT INTO inbox VALUES (?)", lines); err != nil {
		return j.failed(err)
	}
	j.inbox, j.inboxLoad = append(j.inbox, parts...), j.inboxLoad.plus(added)
	stored(parts)
	return nil
}

// recoverInbox drains what an earlier process left in the inbox.
func (j *journal) recoverInbox() error {
	var lines []byte
	err := j.each("SELECT lines FROM inbox ORDER BY rowid", []any{&lines}, func() error {
		for line := range bytes.Lines(lines) {
			shard, update, _ := bytes.Cut(line, []byte{'\t'})
			j.inbox = append(j.inbox, &part{chunk: chunk{shard: string(shard), count: 1, lines: update}})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.drainInboxLocked()
}

// drainInbox numbers the updates in the inbox, and moves them to their tables' chunks.
func (j *journal) drainInbox() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.failed(j.drainInboxLocked())
}

func (j *journal) drainInboxLocked() error {
	if len(j.inbox) == 0 {
		return nil
	}
	var shards []string
	byShard := map[string][]*part{}
	for _, p := range j.inbox {
		if byShard[p.shard] == nil {
			shards = append(shards, p.shard)
		}
		byShard[p.shard] = append(byShard[p.shard], p)
	}
	next := j.next
	err := j.commit(func() error {
		var c chunk
		for _, shard := range shards {
			for i, p := range byShard[shard] {
				next += p.count
				p.last, c.count, c.lines = next-1, c.count+p.count, append(c.lines, p.lines...)
				if i < len(byShard[shard])-1 && !c.load().fills(batchLimit) {
					continue
				}
				_, err := j.db.Exec("INSERT INTO updates VALUES (?, ?, ?, ?)", shard, p.last, c.count, c.lines)
				if err != nil {
					return err
				}
				c = chunk{lines: c.lines[:0]}
			}
		}
		_, err := j.db.Exec("UPDATE journal SET next = ?; DELETE FROM inbox", next)
		return err
	})
	if err == nil {
		j.onDrained(j.inbox)
		j.next, j.inbox, j.inboxLoad = next, nil, load{}
	}
	return err
}
