"""usage: sort_and_load.py INPUT SCRATCH_FILE MYSQL_COMMAND..."""
import subprocess
import sys

import polars

source, rows, *mysql = sys.argv[1:]
table = polars.read_csv(source, infer_schema=False).sort("sku")
table.write_csv(rows, separator="\t", include_header=False, quote_style="never")
load = f"LOAD DATA LOCAL INFILE '{rows}' INTO TABLE products CHARACTER SET utf8mb4"
subprocess.run([*mysql, "--local-infile", "--execute", load], check=True)
