"""The cheap function for --exec: a line's CRC-32."""
import json
import sys
import zlib

for line in sys.stdin:
    print(zlib.crc32(json.loads(line)["text"].encode()))
