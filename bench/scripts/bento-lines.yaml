http:
  enabled: false
input:
  file:
    paths: ["${INPUT}"]
    scanner:
      lines: {}
  processors:
    # On the input, where lines are still in order.
    - mutation: meta line = counter()
output:
  sql_insert:
    driver: mysql
    dsn: "${DSN}"
    table: weights
    columns: [file, line, weight]
    # The hash comes as unsigned digits; int64 arithmetic wraps it to signed.
    args_mapping: |
      let digits = "0" + content().hash("xxhash64").string()
      let high = $digits.slice(0, -10).number().int64()
      let low = $digits.slice(-10).number().int64()
      root = ["${INPUT}", @line, $high * 10000000000 + $low]
    max_in_flight: 4
    batching: { count: 5000, period: 1s }
