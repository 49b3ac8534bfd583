// Package client sends updates to "writer live". If no acknowledgement comes in time, it can write
// an update straight to MySQL, MariaDB or PostgreSQL under the same version rule.
//
// It imports only the standard library; a program that falls back brings its own driver.
package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

const (
	defaultTimeout = time.Second
	timeLayout     = "2006-01-02 15:04:05.999999999"
)

// Options says where updates go.
type Options struct {
	URL   string // the writer's --http, as in http://127.0.0.1:8080
	Token string
	// Timeout is how long Send waits for an acknowledgement. Zero is one second.
	Timeout time.Duration
	// Fallback is where an update goes after that. Without one, Send returns ErrUnacknowledged.
	Fallback *Fallback
	// HTTP sends the requests. Nil is http.DefaultClient.
	HTTP *http.Client
}

// Update is a row with its key, by column name. Values are sent as encoding/json writes them,
// except that a time.Time is sent in UTC and a []byte as the text that it holds.
type Update map[string]any

// Route says how an update was made safe.
type Route int

// The routes. A Send that fails returns neither.
const (
	Journal Route = iota + 1 // the writer has it on its disk
	Direct                   // the fallback committed it, or found a newer version
)

// ErrUnacknowledged means that the writer may have an update or not. Sending it again is safe.
var ErrUnacknowledged = errors.New("the update was not acknowledged")

// RefusedError means that something is wrong with an update or with the token, so that sending it
// again would not help.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return "the update was refused: " + e.Reason }

// Client sends updates. It is safe for concurrent use, and concurrent updates share requests.
type Client struct {
	options Options

	mu      sync.Mutex
	waiting []*request
	senders int
}

// New checks the options. It does not connect, and a Client needs no closing.
func New(options Options) (*Client, error) {
	u, err := url.Parse(options.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("client: the URL is not of the form http://host:port")
	}
	// As read from its file it ends in a line end, with which no request could be sent.
	if options.Token = strings.TrimSpace(options.Token); options.Token == "" {
		return nil, errors.New("client: the token is empty")
	}
	if f := options.Fallback; f != nil && (f.DB == nil || f.Table == "" || len(f.Key) == 0 || f.Version == "") {
		return nil, errors.New("client: a fallback needs DB, Table, Key and Version; without a version, " +
			"a late update could replace a newer one")
	}
	options.URL = u.JoinPath("v1", "updates").String()
	options.Timeout, options.HTTP = cmp.Or(options.Timeout, defaultTimeout), cmp.Or(options.HTTP, http.DefaultClient)
	return &Client{options: options}, nil
}

// Send returns once an update is safe. It falls back as soon as it is plain that no acknowledgement
// will come. A refused update does not fall back. ctx bounds both routes.
func (c *Client) Send(ctx context.Context, update Update) (Route, error) {
	line, err := encode(update)
	if err != nil {
		return 0, &RefusedError{Reason: err.Error()}
	}
	if err = c.post(ctx, line); err == nil {
		return Journal, nil
	}
	if c.options.Fallback == nil || !errors.Is(err, ErrUnacknowledged) || ctx.Err() != nil {
		return 0, err
	}
	if direct := c.options.Fallback.write(ctx, line); direct != nil {
		return 0, fmt.Errorf("%w; and the fallback failed: %w", err, direct)
	}
	return Direct, nil
}

// encode returns an update's line, from which both routes take their values.
func encode(update Update) ([]byte, error) {
	plain := make(Update, len(update))
	for name, value := range update {
		switch v := value.(type) {
		case time.Time:
			value = v.UTC().Format(timeLayout)
		case *time.Time:
			if v != nil {
				value = v.UTC().Format(timeLayout)
			}
		case []byte:
			value = string(v)
		}
		if text, ok := value.(string); ok && !utf8.ValidString(text) {
			return nil, fmt.Errorf("%s is not UTF-8, which is all that JSON carries", name)
		}
		plain[name] = value
	}
	line, err := json.Marshal(plain)
	if len(line) >= maxBody {
		return nil, fmt.Errorf("it takes %d bytes, and the limit is %d", len(line), maxBody-1)
	}
	return append(line, '\n'), err
}
