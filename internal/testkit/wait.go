package testkit

import "time"

// Patience bounds every wait in this package. It is long so that an overloaded
// machine fails no test, and only a failing test ever waits it out.
const Patience = 2 * time.Minute

// pollInterval is how often Eventually looks.
const pollInterval = 10 * time.Millisecond

// Eventually waits until holds returns true, and fails the test after Patience.
// what completes the sentence "gave up waiting for".
func Eventually(t TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s after %v", what, Patience)
		}
	}
}

func check(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testkit: %v", err)
	}
}
