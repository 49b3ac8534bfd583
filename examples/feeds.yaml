# Nightly price feeds for `streamer serve`. docs/schedules.md explains each key.
#
#   export SFTP_PASSWORD=… SUPPLIER_TOKEN=… ALERT_URL=https://…
#   streamer serve examples/feeds.yaml --db mysql://app@db/shop

concurrency: 2

defaults:
  schedule: "30 2 * * *"
  timezone: Europe/Berlin
  window: 22:00-06:00
  on_failure: ${ALERT_URL}
  table: products
  key: sku

feeds:
  # One distributor's whole catalogue, for one client.
  acme:
    source: sftp://shop:${SFTP_PASSWORD}@sftp.example.com/out/prices.csv.gz
    mode: sync
    scope: {client: 1, distributor: acme}
    map: {sku: Item No, price: Net Price}
    max-delete: 20%

  # Stock alone, every hour of the day.
  acme-stock:
    source: https://api.example.com/stock.json
    header:
      Authorization: Bearer ${SUPPLIER_TOKEN}
    mode: update
    scope: {client: 1, distributor: acme}
    schedule: "15 * * * *"
    window: null

  # One feed for each row of your own table.
  prices-${row.client}-${row.distributor}:
    for_each: SELECT client, distributor, url, separator_char FROM subscriptions WHERE active
    source: ${row.url}
    delimiter: ${row.separator_char}
    mode: sync
    scope:
      client: ${row.client}
      distributor: ${row.distributor}
