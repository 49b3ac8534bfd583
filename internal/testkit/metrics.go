package testkit

import (
	"io"
	"net/http"
	"strconv"
	"strings"
)

// Get returns what a program serves at a path of its --http address, and fails the test on any
// status but 200.
func Get(t TB, addr, path string) string {
	t.Helper()
	reply, err := http.Get("http://" + addr + path)
	check(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	check(t, err)
	if reply.StatusCode != http.StatusOK {
		t.Fatalf("%s%s: %s: %s", addr, path, reply.Status, body)
	}
	return string(body)
}

// Metrics returns a program's metrics, each by its name and labels as /metrics spells them.
func Metrics(t TB, addr string) map[string]float64 {
	t.Helper()
	metrics := map[string]float64{}
	for line := range strings.Lines(Get(t, addr, "/metrics")) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			check(t, err)
			metrics[line[:space]] = value
		}
	}
	return metrics
}
