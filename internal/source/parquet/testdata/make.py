"""Writes the sample files, and beside each the values that its own writer reads back.

    micromamba create -p /tmp/writers -c conda-forge pyarrow polars python-duckdb pyspark openjdk pytz
    micromamba run -p /tmp/writers python make.py [FOLDER ROWS]

With a folder and a number of rows it writes larger files there, in every compression and encoding.
TOWLINE_TEST_PARQUET=FOLDER go test -run Writers checks those.
"""
import base64, datetime as dt, decimal, glob, json, math, os, random, shutil, struct, sys, tempfile, uuid

os.environ.update(TZ="UTC", SPARK_LOCAL_IP="127.0.0.1")
import duckdb, polars, pyarrow as pa, pyarrow.parquet as pq
from pyspark.sql import SparkSession

folder, rows = (sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else (os.path.dirname(__file__) or ".", 6)
D, UTC, rng = decimal.Decimal, dt.timezone.utc, random.Random(1)
decimal.getcontext().prec = 80
noon = dt.datetime(2026, 3, 4, 12, 5, 9, 250000)
moments = [noon, dt.datetime(1969, 12, 31, 23, 59, 59, 999000), dt.datetime(2200, 1, 1)]
place = pa.struct([("city", pa.string()), ("at", pa.timestamp("us")), ("zips", pa.list_(pa.int32()))])

# A name, a type and some values. The rows take them in turn with a null, and then at random.
COLUMNS = [
    ("flag", pa.bool_(), [True, False]),
    ("i8", pa.int8(), [-128, 127]),
    ("i16", pa.int16(), [-32768, 7]),
    ("i32", pa.int32(), [-2**31, 2**31 - 1]),
    ("i64", pa.int64(), [-2**63, 2**63 - 1, 0]),
    ("u8", pa.uint8(), [255]),
    ("u32", pa.uint32(), [2**32 - 1]),
    ("u64", pa.uint64(), [2**64 - 1, 1]),
    ("f32", pa.float32(), [0.1, -1.5, 16777216.0]),
    ("f64", pa.float64(), [0.1, 1e300, math.nan, -math.inf]),
    ("d9", pa.decimal128(9, 2), [D("-0.05"), D("9999999.99"), D("0.00")]),
    ("d18", pa.decimal128(18, 0), [D(-10**18 + 1)]),
    ("d38", pa.decimal128(38, 10), [D("-" + "9" * 28 + ".0000000001"), D("1.5"), D(2**63).scaleb(-10)]),
    ("text", pa.string(), ["", "Käse \"x\"\n😀", "00123", "NULL"]),
    ("bytes", pa.binary(), [b"", b"\x00\xff"]),
    ("day", pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31), dt.date(1969, 12, 31)]),
    ("clock_ms", pa.time32("ms"), [dt.time(23, 59, 59, 999000), dt.time()]),
    ("clock_us", pa.time64("us"), [dt.time(1, 2, 3, 4)]),
    ("at_ms", pa.timestamp("ms"), moments),
    ("at_us", pa.timestamp("us"), moments + [noon.replace(microsecond=1)]),
    ("at_ns", pa.timestamp("ns"), moments),
    ("instant", pa.timestamp("us", "Europe/Berlin"), [m.replace(tzinfo=UTC) for m in moments]),
    ("tags", pa.list_(pa.string()), [[], ["a", None, "b"], [None]]),
    ("grid", pa.list_(pa.list_(pa.int64())), [[[1, 2], [], None, [None, 3]], [[]], []]),
    ("place", place, [{"city": "Köln", "at": noon, "zips": [1, 2]}, {"city": None, "at": None, "zips": None}]),
    ("places", pa.list_(place), [[None, {"city": "x", "at": None, "zips": []}, {"city": "y", "at": noon, "zips": [3]}]]),
    ("prices", pa.map_(pa.string(), pa.decimal128(9, 2)), [[("eur", D("1.50")), ("usd", None)], []]),
    ("names", pa.map_(pa.int32(), pa.list_(pa.binary())), [[(1, [b"\xff"]), (2, [])]]),
]


def table(without=(), more=()):
    columns = {"id": pa.array(range(rows), pa.int64()), "code": pa.array(f"SKU-{i * 7919}" for i in range(rows))}
    for name, kind, values in [c for c in COLUMNS if c[0] not in without] + list(more):
        values = values + [None]
        columns[name] = pa.array([values[i % len(values)] if i < 6 else rng.choice(values) for i in range(rows)], kind)
    return pa.table(columns)


def spell(value, name):
    """Returns a value as JSON, in the forms that docs/files.md gives."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(json.dumps(value))
    if isinstance(value, float) and name == "f32":  # the fewest digits that give the same 32 bits
        return next(s for s in (f"{value:.{n}g}" for n in range(1, 10)) if struct.pack("f", float(s)) == struct.pack("f", value))
    if isinstance(value, D):
        return f"{value:f}"
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, (dt.datetime, dt.time)):
        return json.dumps(str(value).rstrip("0") if value.microsecond else str(value))
    if isinstance(value, (dt.date, uuid.UUID)):
        return json.dumps(str(value))
    if isinstance(value, (bytes, bytearray)):
        return json.dumps(base64.b64encode(value).decode())
    if isinstance(value, list) and name in ("prices", "names"):  # a map, as pairs
        value = dict(tuple(pair.values()) if isinstance(pair, dict) else pair for pair in value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(str(k))}:{spell(v, k)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(spell(v, None) for v in value) + "]"
    return json.dumps(value)


def sample(name, write, read):
    path = f"{folder}/{name}.parquet"
    write(path)
    with open(f"{folder}/{name}.jsonl", "w") as out:
        out.writelines(spell(row, None) + "\n" for row in read(path))


def arrow(name, without=(), **options):
    more = [("f16", pa.float16(), [1.5, -0.00006103515625]), ("d76", pa.decimal256(76, 1), [D("-" + "9" * 75 + ".5")]),
            ("fixed", pa.binary(2), [b"ab"]), ("nothing", pa.null(), [])]
    sample(name, lambda p: pq.write_table(table(without, more), p, store_schema=False, write_statistics=False, **options),
           lambda p: pq.read_table(p).to_pylist())


def duck(name, options):
    db, source = duckdb.connect(), table()
    db.register("source", source)
    extra = "'0190a5c2-7d3e-7abc-8def-0123456789ab'::UUID AS uuid, 'b'::ENUM('a', 'b') AS choice"
    def read(path):
        result = db.execute(f"FROM '{path}'")
        return [dict(zip([c[0] for c in result.description], row)) for row in result.fetchall()]
    sample(name, lambda p: db.execute(f"COPY (SELECT *, {extra} FROM source) TO '{p}' ({options})"), read)


def polar(name, **options):
    frame = polars.from_arrow(table(without=("prices", "names")))  # it has no maps
    sample(name, lambda p: frame.write_parquet(p, **options), lambda p: polars.read_parquet(p).to_dicts())


def spark(name, **settings):
    session = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false") \
        .config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1").getOrCreate()
    for key, value in settings.items():
        session.conf.set("spark.sql.parquet." + key, value)
    def write(path):
        with tempfile.TemporaryDirectory() as work:
            pq.write_table(table(without=("clock_ms", "clock_us", "at_ns")), work + "/in.parquet")
            session.read.parquet(work + "/in.parquet").coalesce(1).write.parquet(work + "/out")
            shutil.copy(glob.glob(work + "/out/*.parquet")[0], path)
    sample(name, write, lambda p: [row.asDict(recursive=True) for row in session.read.parquet(p).collect()])


arrow("pyarrow", row_group_size=max(rows // 2, 4))
DELTAS = {"id": "DELTA_BINARY_PACKED", "i64": "DELTA_BINARY_PACKED", "i32": "DELTA_BINARY_PACKED", "code": "DELTA_BYTE_ARRAY",
          "text": "DELTA_LENGTH_BYTE_ARRAY", "f32": "BYTE_STREAM_SPLIT", "f64": "BYTE_STREAM_SPLIT",
          "d38": "BYTE_STREAM_SPLIT", "flag": "RLE"}
# In pages of version 2, PyArrow miscounts the nulls of a list of structs.
arrow("pyarrow-v2", ["places"], data_page_version="2.0", compression="brotli", use_dictionary=False, column_encoding=DELTAS,
      write_page_checksum=True, store_decimal_as_integer=True)
duck("duckdb", "COMPRESSION gzip")
polar("polars")
spark("spark")
spark("spark-legacy", writeLegacyFormat="true", outputTimestampType="TIMESTAMP_MILLIS", **{"compression.codec": "lz4_raw"})
if sys.argv[1:]:
    for codec in "none", "gzip", "zstd", "lz4":
        arrow("pyarrow-" + codec, compression=codec, data_page_size=4096, write_page_index=codec == "zstd")
    arrow("pyarrow-1.0", version="1.0", use_deprecated_int96_timestamps=True, use_compliant_nested_type=False)
    for codec in "snappy", "zstd", "lz4", "brotli", "uncompressed":
        duck("duckdb-v2-" + codec, f"COMPRESSION {codec}, PARQUET_VERSION V2, ROW_GROUP_SIZE 10000")
        polar("polars-" + codec, compression=codec, row_group_size=rows // 3, data_page_size=4096)
    spark("spark-lz4", writeLegacyFormat="false", outputTimestampType="TIMESTAMP_MICROS", **{"compression.codec": "lz4"})
