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

	"github.com/towline/towline/internal/feeds/leases"
	"github.com/towline/towline/internal/job"
	"github.com/towline/towline/internal/secret"
)

const (
	// A webhook gets webhookAttempts of webhookTimeout each. The history has the failure anyway.
	webhookAttempts = 3
	webhookTimeout  = 10 * time.Second
)

// chatText keeps a record's text, which an error may quote, from being read as a mention or a link.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// notify calls the feed's webhook in the background, if it has one and there is an event.
func (in *Instance) notify(ctx context.Context, f *feed, told alert) {
	if f.webhook == "" || told.Event == "" {
		return
	}
	in.background.Go(func() {
		defer secret.Hold(f.secrets())()
		told.Feed = f.name
		if told.Next.Equal(leases.Never) {
			told.Next = time.Time{}
		}
		told = secret.MaskAll(told)
		told.Text = chatText.Replace(told.sentence())
		body, err := json.Marshal(told)
		for attempt := 1; body != nil; attempt++ {
			err = post(context.WithoutCancel(ctx), f.webhook, body)
			if err == nil || attempt == webhookAttempts || job.Sleep(ctx, in.tick) != nil {
				break
			}
		}
		if err != nil {
			in.Log.Warn().Str("feed", f.name).Err(err).Msg("on_failure could not be called")
		}
	})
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
