package db

// StopPings makes the transaction look as if its process had frozen.
func (tx *Tx) StopPings() { tx.ping.Stop() }
