-- Deterministic benchmark data; the three engines get the same rows.
-- MySQL and MariaDB. The server needs max_allowed_packet above 20 MiB.
CREATE TABLE customers (
  id integer PRIMARY KEY, name varchar(64) NOT NULL, email varchar(96) NOT NULL,
  phone varchar(20) NOT NULL, country char(2) NOT NULL, note text,
  tier integer NOT NULL, created_at datetime NOT NULL);
CREATE TABLE orders (
  id integer PRIMARY KEY, customer_id integer NOT NULL, status varchar(12) NOT NULL,
  total decimal(12,2) NOT NULL, placed_at datetime NOT NULL);
CREATE TABLE documents (id integer PRIMARY KEY, title varchar(64) NOT NULL, body longtext NOT NULL);

CREATE TABLE thousand (n bigint PRIMARY KEY);
INSERT INTO thousand
WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 999) SELECT n FROM s;

INSERT INTO customers
SELECT i, concat('Customer ', i), concat('user', i, '@example.com'), concat('+32470', 100000 + i),
  substr('BEFRDENLUSGBESIT', i % 8 * 2 + 1, 2),
  CASE WHEN i % 10 = 0 THEN NULL
       WHEN i % 10 = 1 THEN concat('Ticket ', i, ': write to alt', i, '@example.org or call +32471', 100000 + i)
       ELSE concat('Ticket ', i, ': prefers delivery in the morning, leave parcels at the desk') END,
  i % 5, '2023-01-01 00:00:00' + INTERVAL i * 300 SECOND
FROM (SELECT a.n * 1000 + b.n + 1 AS i FROM thousand a, thousand b WHERE a.n < 100) s ORDER BY i;
INSERT INTO orders
SELECT i, i * 7919 % 100000 + 1,
  CASE i % 7 WHEN 0 THEN 'cancelled' WHEN 1 THEN 'pending' WHEN 2 THEN 'paid' ELSE 'shipped' END,
  (i * 37 % 50000 + 100) / 100.0, '2024-01-01 00:00:00' + INTERVAL i * 30 SECOND
FROM (SELECT a.n * 1000 + b.n + 1 AS i FROM thousand a, thousand b) s ORDER BY i;
INSERT INTO documents
SELECT n, concat('Document ', n), repeat('lorem ipsum sit ', 1310720) FROM thousand WHERE n BETWEEN 1 AND 3; -- 20 MiB
DROP TABLE thousand;

CREATE INDEX customers_email ON customers (email);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE INDEX orders_placed ON orders (placed_at);
SET foreign_key_checks = 0;
ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id);
ANALYZE TABLE customers, orders, documents;
