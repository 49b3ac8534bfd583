#!/usr/bin/env bash
# usage: parallel.sh INPUT JOBS SCRATCH_FILE MYSQL_COMMAND...
set -euo pipefail
input=$1 jobs=$2 rows=$3
shift 3
unset PYTHONUNBUFFERED # some machines set it, and it would slow this side for nothing

grep -n '' "$input" |
	parallel --pipe --keep-order --quote --jobs "$jobs" --block 10M python3 "$(dirname "$0")/checksum_numbered.py" "$input" >"$rows"
"$@" --local-infile --execute "LOAD DATA LOCAL INFILE '$rows' INTO TABLE weights CHARACTER SET utf8mb4"
