#!/usr/bin/env python3
"""Make a row of each URL in a file.

    streamer run urls.txt --table pages --exec 'python3 examples/score.py'
"""
import json
import sys
from urllib.parse import urlsplit

for line in sys.stdin:
    record = json.loads(line)
    url = urlsplit(record["text"])
    if not record["text"]:
        answer = None
    elif not url.hostname:
        answer = {"_reject": "not a URL"}
    else:
        depth = len([part for part in url.path.split("/") if part])
        answer = {"_line": record["_line"], "url": record["text"], "host": url.hostname, "depth": depth}
    print(json.dumps(answer))
