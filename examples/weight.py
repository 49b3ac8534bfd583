#!/usr/bin/env python3
"""Weigh each line by its number of words.

    streamer run book.txt --exec 'python3 examples/weight.py'
"""
import json
import sys

for line in sys.stdin:
    record = json.loads(line)
    print(json.dumps({"_line": record["_line"], "weight": len(record["text"].split())}))
