-- A refresh as an engineer writes it: a staging table, then joins. Rows that have not changed are not written.
CREATE TEMPORARY TABLE staged (
  sku VARCHAR(32), upc VARCHAR(14), brand VARCHAR(40), title VARCHAR(120), price DECIMAL(10,2), stock INT, tiers JSON);

LOAD DATA LOCAL INFILE 'FILE' INTO TABLE staged CHARACTER SET utf8mb4
FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES;

START TRANSACTION;

INSERT INTO brands (name)
SELECT DISTINCT brand FROM staged LEFT JOIN brands b ON b.name = brand WHERE b.id IS NULL;

INSERT INTO offers (sku, product_id, brand_id, title, price, stock)
SELECT * FROM (
  SELECT sku, p.id AS product, b.id AS brand, title, price, stock
  FROM staged STRAIGHT_JOIN products p ON p.upc = staged.upc STRAIGHT_JOIN brands b ON b.name = staged.brand) s
ON DUPLICATE KEY UPDATE product_id = s.product, brand_id = s.brand, title = s.title, price = s.price, stock = s.stock;

CREATE TEMPORARY TABLE staged_tiers (offer_id INT, min_qty INT, discount INT, PRIMARY KEY (offer_id, min_qty));

INSERT INTO staged_tiers
SELECT o.id, t.min_qty, t.discount FROM staged s STRAIGHT_JOIN offers o ON o.sku = s.sku,
  JSON_TABLE(s.tiers, '$[*]' COLUMNS (min_qty INT PATH '$.min_qty', discount INT PATH '$.discount')) t;

-- Every offer is in the file, so a tier that is not there has gone.
DELETE t FROM price_tiers t LEFT JOIN staged_tiers s USING (offer_id, min_qty) WHERE s.offer_id IS NULL;

INSERT INTO price_tiers
SELECT * FROM (
  SELECT s.* FROM staged_tiers s LEFT JOIN price_tiers t USING (offer_id, min_qty) WHERE NOT t.discount <=> s.discount) c
ON DUPLICATE KEY UPDATE discount = c.discount;

COMMIT;
