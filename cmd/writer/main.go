// Command writer is one of Towline's three programs. Run it with --help.
package main

import (
	"os"

	"github.com/towline/towline/internal/cli"
)

func main() { os.Exit(cli.Main(cli.Writer(), os.Args[1:])) }
