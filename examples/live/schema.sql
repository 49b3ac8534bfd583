-- The model of the tables inventory_20260304, inventory_20260305 and so on.
CREATE TABLE inventory (
  day     DATE        NOT NULL,
  sku     VARCHAR(32) NOT NULL,
  stock   INT         NOT NULL,
  version BIGINT      NOT NULL,
  PRIMARY KEY (day, sku)
);
