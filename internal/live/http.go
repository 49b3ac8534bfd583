package live

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/towline/towline/internal/trust"
)

const (
	// clientWithin is how long a caller may take to send its body, and to take its answer.
	clientWithin = 5 * time.Second
	// maxDrained is how much of a body that is too large is read anyway. A caller that is cut off
	// while it sends sees a reset, and not the reason.
	maxDrained = 16 * maxBody
	// chunkedGuess is what a body of unknown length counts for until more than that has come.
	chunkedGuess = 4 << 10
	// retryAfter is in seconds. One flush may be all that a full journal needs.
	retryAfter = "1"
)

// Handler serves POST /v1/updates and GET /v1/status.
func (w *Writer) Handler() http.Handler {
	return http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		switch {
		case http.NewResponseController(reply).SetReadDeadline(time.Now().Add(clientWithin)) != nil:
			// The connection is gone.
		case r.Method == http.MethodPost && r.URL.Path == "/v1/updates":
			send(reply, w.post(reply, r))
		case r.Method != http.MethodGet || r.URL.Path != "/v1/status":
			send(reply, notFound)
		case !trust.Bears(r.Header.Get("Authorization"), w.Token):
			send(reply, unauthorized)
		default:
			sendJSON(reply, http.StatusOK, w.Status())
		}
	})
}

var notFound = failure(http.StatusNotFound,
	"this writer has no page; it serves POST /v1/updates, and GET /v1/status, /metrics and /healthz")

func (w *Writer) post(reply http.ResponseWriter, r *http.Request) *answer {
	size := r.ContentLength
	if size < 0 {
		size = chunkedGuess
	}
	req, refused := w.admit(r.Header.Get("Authorization"), r.URL.Query().Get("wait"), size)
	if refused == tooLarge {
		_, _ = io.CopyN(io.Discard, r.Body, maxDrained) // whatever stops it, the answer is the same
	}
	if refused != nil {
		reply.Header().Set("Connection", "close") // in place of reading the body
		return refused
	}
	defer w.leave(req)
	body, err := w.receive(req, http.MaxBytesReader(reply, r.Body, maxBody))
	if errors.Is(err, errOverloaded) {
		reply.Header().Set("Connection", "close")
		return overloaded
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return tooLarge
	}
	if err != nil {
		return failure(http.StatusRequestTimeout, "the whole body did not come within %s", clientWithin)
	}
	if refused := w.submit(req, body); refused != nil {
		return refused
	}
	if req.wait { // a deadline that passed would count as the caller's leaving
		_ = http.NewResponseController(reply).SetReadDeadline(time.Time{})
	}
	return w.await(r.Context(), req)
}

var errOverloaded = errors.New(overloaded.Error)

// receive reads a body. One that outgrows what its request holds is counted as the largest there is.
func (w *Writer) receive(r *request, from io.Reader) ([]byte, error) {
	body := make([]byte, 0, r.held+1)
	for len(body) < cap(body) {
		n, err := from.Read(body[len(body):cap(body)])
		if body = body[:len(body)+n]; errors.Is(err, io.EOF) {
			return body, nil
		} else if err != nil {
			return nil, err
		}
	}
	if !w.hold(r, maxBody) {
		return nil, errOverloaded
	}
	rest, err := io.ReadAll(from)
	w.hold(r, int64(len(body)+len(rest)))
	return append(body, rest...), err
}

func send(reply http.ResponseWriter, a *answer) {
	switch a.Status {
	case http.StatusServiceUnavailable:
		reply.Header().Set("Retry-After", retryAfter)
	case http.StatusUnauthorized:
		reply.Header().Set("WWW-Authenticate", "Bearer")
	}
	sendJSON(reply, a.Status, a)
}

func sendJSON[T *answer | Status](reply http.ResponseWriter, status int, value T) {
	if http.NewResponseController(reply).SetWriteDeadline(time.Now().Add(clientWithin)) != nil {
		return // the connection is gone
	}
	reply.Header().Set("Content-Type", "application/json")
	reply.WriteHeader(status)
	_ = json.NewEncoder(reply).Encode(value) // a caller that hears nothing sends again
}
