"""The functions for --python."""
import asyncio
import atexit
import os
import resource
import sys
import zlib

if "PEAK" in os.environ:

    @atexit.register
    def note_peak():
        unit = 1 if sys.platform == "darwin" else 1024
        with open(os.environ["PEAK"], "w") as file:
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit, file=file)


def checksums(records):
    return [zlib.crc32(record["text"].encode()) for record in records]


async def slow_length(record):
    await asyncio.sleep(0.2 + 2.8 * (record["_line"] * 7919 % 1000) / 1000)
    return len(record["text"])


def same(records):
    return records
