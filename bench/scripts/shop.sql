-- The tables of the row "lookups", beside products.
CREATE TABLE brands (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(40) NOT NULL UNIQUE);

CREATE TABLE offers (
  id INT AUTO_INCREMENT PRIMARY KEY, sku VARCHAR(32) NOT NULL UNIQUE, product_id INT NOT NULL, brand_id INT NOT NULL,
  title VARCHAR(120) NOT NULL, price DECIMAL(10,2) NOT NULL, stock INT NOT NULL,
  FOREIGN KEY (product_id) REFERENCES products (id), FOREIGN KEY (brand_id) REFERENCES brands (id));

CREATE TABLE price_tiers (
  offer_id INT NOT NULL, min_qty INT NOT NULL, discount INT NOT NULL,
  PRIMARY KEY (offer_id, min_qty), FOREIGN KEY (offer_id) REFERENCES offers (id));

-- The tables as the file has them, to check what a side has left.
CREATE VIEW offer_lines AS
SELECT sku, upc, b.name AS brand, title, price, stock,
  (SELECT GROUP_CONCAT(min_qty, ':', discount ORDER BY min_qty SEPARATOR ';') FROM price_tiers WHERE offer_id = o.id) AS tiers
FROM offers o JOIN products p ON p.id = product_id JOIN brands b ON b.id = brand_id;
