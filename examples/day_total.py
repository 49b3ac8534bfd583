#!/usr/bin/env python3
"""Total the orders of one day.

    streamer run --from mysql://app@db/shop --table totals --per-group \\
      --query 'SELECT DISTINCT day FROM orders' \\
      --each 'SELECT day, amount FROM orders WHERE day = ?' \\
      --exec 'python3 examples/day_total.py'
"""
import json
import sys
from decimal import Decimal

orders = [json.loads(line, parse_float=Decimal) for line in sys.stdin]
total = sum(Decimal(order["amount"]) for order in orders)
# json.dumps has no way to print a Decimal as a number, and a string would make a column of text.
print(f'{{"day": {json.dumps(orders[0]["day"])}, "orders": {len(orders)}, "total": {total}}}')
