-- Deterministic benchmark data; the three engines get the same rows.
CREATE TABLE customers (
  id integer PRIMARY KEY, name varchar(64) NOT NULL, email varchar(96) NOT NULL,
  phone varchar(20) NOT NULL, country char(2) NOT NULL, note text,
  tier integer NOT NULL, created_at timestamp NOT NULL);
CREATE TABLE orders (
  id integer PRIMARY KEY, customer_id integer NOT NULL, status varchar(12) NOT NULL,
  total numeric(12,2) NOT NULL, placed_at timestamp NOT NULL);
CREATE TABLE documents (id integer PRIMARY KEY, title varchar(64) NOT NULL, body text NOT NULL);

INSERT INTO customers
SELECT i, 'Customer ' || i, 'user' || i || '@example.com', '+32470' || (100000 + i),
  substr('BEFRDENLUSGBESIT', i % 8 * 2 + 1, 2),
  CASE WHEN i % 10 = 0 THEN NULL
       WHEN i % 10 = 1 THEN 'Ticket ' || i || ': write to alt' || i || '@example.org or call +32471' || (100000 + i)
       ELSE 'Ticket ' || i || ': prefers delivery in the morning, leave parcels at the desk' END,
  i % 5, timestamp '2023-01-01' + i * interval '300 seconds'
FROM generate_series(1, 100000) i;
INSERT INTO orders
SELECT i, i * 7919 % 100000 + 1,
  CASE i % 7 WHEN 0 THEN 'cancelled' WHEN 1 THEN 'pending' WHEN 2 THEN 'paid' ELSE 'shipped' END,
  (i * 37 % 50000 + 100) / 100.0, timestamp '2024-01-01' + i * interval '30 seconds'
FROM generate_series(1::bigint, 1000000) i;
INSERT INTO documents
SELECT i, 'Document ' || i, repeat('lorem ipsum sit ', 1310720) FROM generate_series(1, 3) i; -- 20 MiB

ALTER TABLE orders ADD FOREIGN KEY (customer_id) REFERENCES customers (id);
CREATE INDEX customers_email ON customers (email);
CREATE INDEX orders_customer ON orders (customer_id);
CREATE INDEX orders_placed ON orders (placed_at);
VACUUM ANALYZE customers, orders, documents;
