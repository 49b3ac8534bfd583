// Host is the smallest Go program that runs a job, for the benchmark's rows on interfaces. Started as
// "host DATABASE FILE", it upserts the file into products.
package main

import (
	"context"
	"log"
	"os"

	"github.com/towline/towline"
)

func main() {
	_, err := towline.Run(context.Background(), towline.Job{
		DB: os.Args[1], Sources: os.Args[2:], Table: "products", Key: []string{"sku"}, Name: "nightly",
	})
	if err != nil {
		log.Fatal(err)
	}
}
