// Live sends one update to "writer live", or straight to MySQL if the writer does not answer.
//
//	DSN='app:secret@tcp(127.0.0.1:3306)/shop' go run ./examples/live http://127.0.0.1:8080 journal/token
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"github.com/towline/towline/client"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("usage: live URL TOKEN-FILE")
	}
	token, err := os.ReadFile(args[1])
	if err != nil {
		return err
	}
	db, err := sql.Open("mysql", os.Getenv("DSN"))
	if err != nil {
		return err
	}
	defer db.Close()
	updates, err := client.New(client.Options{
		URL: args[0], Token: strings.TrimSpace(string(token)),
		Fallback: &client.Fallback{
			DB: db, Table: "inventory_{day}", Like: "inventory",
			Key: []string{"day", "sku"}, Version: "version", Columns: []string{"stock"},
		},
	})
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	route, err := updates.Send(ctx, client.Update{"day": "2026-03-04", "sku": "A-1", "stock": 6, "version": 2})
	switch route {
	case client.Journal:
		fmt.Println("the writer has it")
	case client.Direct:
		fmt.Println("written straight to MySQL")
	}
	return err
}
