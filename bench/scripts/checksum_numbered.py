"""The cheap function for GNU parallel: from NUMBER:TEXT to a row of weights."""
import sys
import zlib

file = sys.argv[1]
for line in sys.stdin:
    number, text = line[:-1].split(":", 1)
    print(f"{file}\t{number}\t{zlib.crc32(text.encode())}")
