#!/usr/bin/env bash
# usage: mydumper.sh SOCKET FROM TO FOLDER
set -euo pipefail
account=(--user root --socket "$1" --threads 4)
mydumper "${account[@]}" --database "$2" --outputdir "$4" --no-schemas --no-locks --chunk-filesize 16
myloader "${account[@]}" --database "$3" --directory "$4" --enable-binlog
