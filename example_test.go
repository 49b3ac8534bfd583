package towline_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/towline/towline"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	prices := filepath.Join(dir, "prices.csv")
	if err := os.WriteFile(prices, []byte("sku,cost\nA-1,10.00\nB-2,5.50\n"), 0o600); err != nil {
		log.Fatal(err)
	}

	job := towline.Job{
		Sources: []string{prices},
		DB:      filepath.Join(dir, "shop.db"), // or mysql://app:secret@db/shop
		Table:   "products",
		Key:     []string{"sku"},
		Set:     []string{"price=round(cost * 1.2, 2)"},
	}
	for range 2 {
		receipt, err := towline.Run(context.Background(), job)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(receipt.State, "written", receipt.Written, "unchanged", receipt.Unchanged)
	}
	// Output:
	// done written 2 unchanged 0
	// done written 0 unchanged 2
}

// A sync makes one distributor's rows match its file, unless more than 5% of them would go.
func ExampleRunner_Run() {
	receipt, err := towline.Runner{Log: os.Stderr}.Run(context.Background(), towline.Job{
		Sources:   []string{"https://acme.example/prices.csv.gz"},
		DB:        os.Getenv("SHOP_DATABASE"),
		Table:     "products",
		Key:       []string{"sku"},
		Scope:     []string{"distributor=acme"},
		Mode:      towline.Sync,
		MaxDelete: towline.Percent(5),
		Workers:   new(4),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipt.Deleted, "deleted,", receipt.Rejects, "rejected")
}

func ExampleFunc() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	reviews := filepath.Join(dir, "reviews.csv")
	if err := os.WriteFile(reviews, []byte("id,text\n1,Holds well\n2,\n3,Rusted in a week\n"), 0o600); err != nil {
		log.Fatal(err)
	}

	type review struct {
		ID   int    `json:"id,string"`
		Text string `json:"text"`
	}
	type row struct {
		ID    int `json:"id"`
		Words int `json:"words"`
	}
	count := towline.Func("count", "1", func(_ context.Context, r review) (row, error) {
		if r.Text == "" {
			return row{}, errors.New("the review is empty")
		}
		return row{ID: r.ID, Words: len(strings.Fields(r.Text))}, nil
	})

	receipt, err := towline.Runner{Functions: []towline.Function{count}}.Run(context.Background(), towline.Job{
		Sources: []string{reviews}, Function: "count", DB: filepath.Join(dir, "shop.db"), Table: "lengths",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("written", receipt.Written, "rejected", receipt.Rejected)
	// Output: written 2 rejected 1
}

// Start this program with --nats URL on each machine, and then:
//
//	streamer run urls.jsonl --nats URL --db … --table pages --function fetch --in-flight 200
func ExampleWorker() {
	type page struct {
		URL    string `json:"url"`
		Status int    `json:"status"`
	}
	towline.Worker(towline.Func("fetch", "1", func(ctx context.Context, p page) (page, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodHead, p.URL, nil)
		if err != nil {
			return p, err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return p, towline.Retry(err, 0)
		}
		defer response.Body.Close()
		if p.Status = response.StatusCode; p.Status == http.StatusTooManyRequests {
			return p, towline.Retry(errors.New(response.Status), 30*time.Second)
		}
		return p, nil
	}))
}
