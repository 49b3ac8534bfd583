http:
  enabled: false
input:
  file:
    paths: ["${INPUT}"]
    scanner:
      csv: {}
output:
  sql_insert:
    driver: mysql
    dsn: "${DSN}"
    table: products
    columns: [sku, name, brand, category, cost, price, stock, updated]
    args_mapping: root = [this.sku, this.name, this.brand, this.category, this.cost, this.price, this.stock, this.updated]
    suffix: "${SUFFIX:}"
    max_in_flight: 4
    batching: { count: 5000, period: 1s }
