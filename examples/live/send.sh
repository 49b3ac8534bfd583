#!/bin/sh
# Sends two updates with curl, and returns once MySQL has them.
# Usage: send.sh http://127.0.0.1:8080 journal/token
set -eu
curl --silent --show-error --fail-with-body "$1/v1/updates?wait=commit" \
  --header "Authorization: Bearer $(cat "$2")" --data-binary @- <<'UPDATES'
{"day": "2026-03-04", "sku": "A-1", "stock": 7, "version": 1}
{"day": "2026-03-05", "sku": "A-1", "stock": 9, "version": 1}
UPDATES
