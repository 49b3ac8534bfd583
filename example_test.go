package towline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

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
