"""usage: spark-submit spark.py INPUT HOST:PORT DATABASE TABLE"""
import sys

from pyspark.sql import SparkSession, functions as F

path, address, database, table = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
spark.sparkContext.setLogLevel("ERROR")

# Spark's xxhash64 starts from seed 42 and seeds each argument with the hash so
# far. This number hashes to 0, so the argument after it is hashed with seed 0.
TO_SEED_ZERO = -365884300664092260


def weights():
    """Numbers the lines within the JVM, from each partition's count."""
    lines = spark.read.text(path)
    counts = lines.groupBy(F.spark_partition_id()).count().collect()
    shifts, before = {}, 0
    for partition, count in sorted(counts):
        # An increasing id is the partition, shifted by 33 bits, plus the position in it.
        shifts[partition] = before + 1 - (partition << 33)
        before += count
    shift = F.create_map(*[F.lit(n).cast("long") for pair in shifts.items() for n in pair])
    return lines.select(
        F.lit(path).alias("file"),
        (F.monotonically_increasing_id() + shift[F.spark_partition_id().cast("long")]).alias("line"),
        F.xxhash64(F.lit(TO_SEED_ZERO).cast("long"), "value").alias("weight"),
    )


def products():
    schema = (
        "sku STRING, name STRING, brand STRING, category INT, "
        "cost DECIMAL(10,2), price DECIMAL(10,2), stock INT, updated DATE"
    )
    return spark.read.csv(path, header=True, schema=schema)


rows = weights() if table == "weights" else products()
rows.write.jdbc(
    f"jdbc:mysql://{address}/{database}?rewriteBatchedStatements=true",
    table,
    mode="append",
    properties={"user": "root", "driver": "org.mariadb.jdbc.Driver", "batchsize": "5000"},
)
