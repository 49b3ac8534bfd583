"""The cheap function for --exec: a line's CRC-32."""
import json
import sys
import zlib

for line in sys.stdin:
    record = json.loads(line)
    sys.stdout.write(f'{{"_line":{record["_line"]},"weight":{zlib.crc32(record["text"].encode())}}}\n')
