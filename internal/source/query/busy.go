package query

// Busy reports whether the query has a connection at work. A statement that runs cannot be made to wait.
func (q *query) Busy() bool { return q.db.InUse() > 0 }
