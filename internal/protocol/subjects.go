// Package protocol holds what streamers, workers and writers say to each other over NATS.
//
// Any message may be lost, late or doubled. So requests are numbered tickets, each answered by
// the same thing however often it is answered, and every member repeats what it still lacks in
// its heartbeat.
//
// It may import bus, column, job, mapping, row, secret and source.
package protocol

import (
	"crypto/rand"
	"encoding/hex"
	"strconv"
	"time"
)

// Version changes whenever programs of two releases cannot work together.
const Version = 2

// These subjects, and the fields of Beat and Refusal that name versions, never change: they are
// how programs find out that their versions differ.
const (
	// Hello is where a member that has just started asks streamers for a Beat.
	Hello = "towline.hello"
	// Beats is where every streamer says that its run is alive, and how far it is.
	Beats = "towline.beats"
)

// Refusals is where a member says why it will not serve a run.
func Refusals(run string) string { return "towline.refusals." + run }

// Streamer stands where a member's id would, for messages to the run's streamer.
const Streamer = "0000000000000000"

// inbox is where one receiver hears the others of its run.
func inbox(run, name string) string {
	return "towline.v" + strconv.Itoa(Version) + "." + run + "." + name
}

// The subjects of package control: where running jobs, and writers, hear people's commands.
var (
	JobRequests    = inbox("control", "jobs")
	LedgerRequests = inbox("control", "ledgers")
)

// Replies is where such a command hears their answers.
func Replies(client string) string { return inbox("control", client) }

// Heartbeat is how often streamers and members speak when nothing happens.
const Heartbeat = 500 * time.Millisecond

const idBytes = 8

// NewID returns a random id for a run or a member.
func NewID() string {
	id := make([]byte, idBytes)
	_, _ = rand.Read(id) // documented never to fail
	return hex.EncodeToString(id)
}

// ValidID reports whether text from the network is an id, and so safe in a subject.
func ValidID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == idBytes
}
