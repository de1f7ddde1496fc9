-- Deterministic benchmark data; the three engines get the same rows.
BEGIN;
CREATE TABLE customers (
  id integer PRIMARY KEY, name text NOT NULL, email text NOT NULL,
  phone text NOT NULL, country text NOT NULL, note text,
  tier integer NOT NULL, created_at text NOT NULL);
CREATE TABLE orders (
  id integer PRIMARY KEY, customer_id integer NOT NULL REFERENCES customers (id), status text NOT NULL,
  total numeric NOT NULL, placed_at text NOT NULL);
CREATE TABLE documents (id integer PRIMARY KEY, title text NOT NULL, body text NOT NULL);

WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 100000)
INSERT INTO customers
SELECT i, 'Customer ' || i, 'user' || i || '@example.com', '+32470' || (100000 + i),
  substr('BEFRDENLUSGBESIT', i % 8 * 2 + 1, 2),
  CASE WHEN i % 10 = 0 THEN NULL
       WHEN i % 10 = 1 THEN 'Ticket ' || i || ': write to alt' || i || '@example.org or call +32471' || (100000 + i)
       ELSE 'Ticket ' || i || ': prefers delivery in the morning, leave parcels at the desk' END,
  i % 5, datetime('2023-01-01', (i * 300) || ' seconds')
FROM s;
WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 1000000)
INSERT INTO orders
SELECT i, i * 7919 % 100000 + 1,
  CASE i % 7 WHEN 0 THEN 'cancelled' WHEN 1 THEN 'pending' WHEN 2 THEN 'paid' ELSE 'shipped' END,
  (i * 37 % 50000 + 100) / 100.0, datetime('2024-01-01', (i * 30) || ' seconds')
FROM s;
INSERT INTO documents
SELECT id, 'Document ' || id, replace(hex(zeroblob(1310720)), '00', 'lorem ipsum sit ') -- 20 MiB
FROM customers WHERE id <= 3;

CREATE INDEX customers_email ON customers (email);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE INDEX orders_placed ON orders (placed_at);
COMMIT;
ANALYZE;
