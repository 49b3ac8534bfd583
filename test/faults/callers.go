//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/towline/towline/client"
	"github.com/towline/towline/internal/testkit"
)

// A caller tries once to send some updates to a live writer, and reports whether all are
// acknowledged. Those that give up on an answer can be overtaken by their own first copy, and so
// send versions.

// giveUpAfter is how long those callers wait. Many faults last longer.
const giveUpAfter = 500 * time.Millisecond

// answer is what a live writer says to a request.
type answer struct {
	Status, Accepted int
	Error            string
	Refused          []struct{ Reason string }
}

func body(updates []update) string {
	var body strings.Builder
	for _, u := range updates {
		fmt.Fprintln(&body, u.line())
	}
	return body.String()
}

// acknowledges fails on an answer that refuses the updates for good.
func (v *live) acknowledges(a answer, updates []update) bool {
	// A writer that was frozen finds that the time for reading the body has passed.
	if a.Accepted != len(updates) && a.Status != http.StatusServiceUnavailable &&
		a.Status != http.StatusRequestTimeout {
		v.t.Fatalf("the live writer of %s answered %+v to\n%s", v.table, a, body(updates))
	}
	return a.Accepted == len(updates)
}

// call makes one request, and returns 0 if there was no answer. It never gives up on a writer that
// is alive.
func (v *live) call(method, path, body string, answer any) int {
	request, err := http.NewRequestWithContext(v.failed, method, "http://"+v.addr+path, strings.NewReader(body))
	must(v.t, err)
	request.Header.Set("Authorization", "Bearer "+liveToken)
	response, err := (&http.Client{Timeout: hangAfter}).Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		v.t.Fatalf("the live writer of %s hangs: %v", v.table, err)
	}
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if json.NewDecoder(response.Body).Decode(answer) != nil {
		return 0
	}
	return response.StatusCode
}

func (v *live) overHTTP(updates []update) bool {
	path := "/v1/updates"
	if chance(v.r, 0.03) {
		path += "?wait=commit"
	}
	var a answer
	return v.call(http.MethodPost, path, body(updates), &a) != 0 && v.acknowledges(a, updates)
}

// overNATS has the writer answer a subject of its own, and returns its caller.
func (v *live) overNATS() func([]update) bool {
	v.job.args, v.job.overNATS = append(v.job.args, "--nats", v.toNATS.url, "--subject", v.table), true
	conn, err := nats.Connect(v.nats.URL, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(liveGap))
	must(v.t, err)
	v.t.Cleanup(conn.Close)
	return func(updates []update) bool {
		request := &nats.Msg{Subject: v.table, Data: []byte(body(updates)),
			Header: nats.Header{"Authorization": {"Bearer " + liveToken}}}
		reply, err := conn.RequestMsg(request, giveUpAfter)
		if err != nil {
			return false
		}
		var a answer
		must(v.t, json.Unmarshal(reply.Data, &a))
		return v.acknowledges(a, updates)
	}
}

// throughClient sends the updates all at once. Where there is a server, they fall back to it.
func (v *live) throughClient(updates []update) bool {
	options := client.Options{URL: "http://" + v.addr, Token: liveToken, Timeout: giveUpAfter}
	if v.server != nil && v.steady.TryRLock() {
		options.Fallback = &client.Fallback{
			DB: v.db.DB, Table: v.table + "_{shard}", Like: v.table,
			Key: []string{"sku"}, Version: "version", Columns: []string{"name", "price", "stock", "ean", "shard"},
		}
		if v.database == testkit.Postgres {
			options.Fallback.Dialect = client.PostgreSQL
		}
		v.steady.RUnlock()
	}
	c, err := client.New(options)
	must(v.t, err)
	ctx, cancel := context.WithTimeout(v.failed, stallAfter)
	defer cancel()
	errs := make([]error, len(updates))
	var sending sync.WaitGroup
	for i, u := range updates {
		var fields client.Update
		must(v.t, json.Unmarshal([]byte(u.line()), &fields))
		sending.Go(func() {
			var route client.Route
			if route, errs[i] = c.Send(ctx, fields); route == client.Direct {
				v.counts.add(rareCounts, "the client wrote an update itself", 1)
			}
		})
	}
	sending.Wait()
	err = errors.Join(errs...)
	if _, refused := errors.AsType[*client.RefusedError](err); refused {
		v.t.Fatalf("%s: %v, of\n%s", v.table, err, body(updates))
	}
	return err == nil
}
