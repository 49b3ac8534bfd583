"""usage: polars_adbc.py INPUT URL"""
import sys

import polars

source, url = sys.argv[1:]
money = polars.Decimal(12, 4)  # with two decimals, the driver sends some amounts in a form that the server refuses
types = {"category": polars.Int32, "cost": money, "price": money, "stock": polars.Int32, "updated": polars.Date}
table = polars.read_csv(source, schema_overrides=types)
table.write_database("products", url.replace("postgres://", "postgresql://"), engine="adbc", if_table_exists="append")
