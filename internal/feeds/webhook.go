package feeds

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	// A webhook gets webhookAttempts of webhookTimeout each. The history has the failure anyway.
	webhookAttempts = 3
	webhookTimeout  = 10 * time.Second
)

// failure is the body of a webhook's request.
type failure struct {
	Text     string     `json:"text"` // what chat services show
	Feed     string     `json:"feed"`
	Error    string     `json:"error"`
	Failures int        `json:"failures"` // in a row
	Next     time.Time  `json:"next,omitzero"`
	Counts   job.Counts `json:"counts"`
}

// chatText keeps a record's text, which an error may quote, from being read as a mention or a link.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (in *Instance) notify(ctx context.Context, f feed, failed failure) {
	if f.webhook == "" {
		return
	}
	defer secret.Hold(f.secrets())()
	failed.Error = secret.Mask(failed.Error)
	failed.Text = chatText.Replace(fmt.Sprintf("The feed %s failed: %s", failed.Feed, failed.Error))
	body, err := json.Marshal(failed)
	for attempt := 1; body != nil; attempt++ {
		if err = post(context.WithoutCancel(ctx), f.webhook, body); err == nil || attempt == webhookAttempts || ctx.Err() != nil {
			break
		}
		time.Sleep(in.tick)
	}
	if err != nil {
		in.Log.Warn().Str("feed", f.name).Msg("on_failure: " + err.Error())
	}
}

// post returns errors without the URL, which is often the secret.
func post(ctx context.Context, address string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	// Following a redirect would turn the POST into a GET, and report success for a lost message.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if e, ok := errors.AsType[*url.Error](err); ok {
		return e.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}
