package job

import "time"

// Feed is a feed at one moment, for the page and metrics.
type Feed struct {
	Name     string    `json:"name"`
	Target   string    `json:"target"`   // for people: shop.prices
	Schedule string    `json:"schedule"` // for people: "0 2 * * * Europe/Berlin"
	Next     time.Time `json:"next,omitzero"`
	Holder   string    `json:"holder,omitempty"`   // the instance that runs it now, if one does
	Failures int       `json:"failures,omitempty"` // failed runs since the last good one
	History  []FeedRun `json:"history"`            // a few of the latest runs, newest first
}

// FeedRun is one run in a feed's history.
type FeedRun struct {
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	State   State     `json:"state"`
	Counts  Counts    `json:"counts"`
	Error   string    `json:"error,omitempty"`
}
