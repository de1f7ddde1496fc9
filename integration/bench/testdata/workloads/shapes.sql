-- Other shapes of result and statement. No cell is cut, so every server sends all of the text.

-- name: wide
-- runs: 60
-- want: wide 200.59
SELECT * FROM wide WHERE id < {n+1000} ORDER BY id LIMIT 200

-- name: prose
-- runs: 60
-- want: End of article 200.
SELECT id, body FROM articles WHERE id < {n+1000} ORDER BY id LIMIT 200

-- name: json
-- runs: 60
-- want: last of 200
SELECT id, payload FROM events WHERE id < {n+1000} ORDER BY id LIMIT 200

-- name: joins
-- runs: 200
-- want: {n+100020}
SELECT o1.id, o1.total, c1.country, c1.email, o2.status, c2.country AS country2, o3.total AS total3,
c3.country AS country3, o4.placed_at, c4.name
FROM orders o1 JOIN customers c1 ON c1.id = o1.customer_id
JOIN orders o2 ON o2.id = c1.id JOIN customers c2 ON c2.id = o2.customer_id
JOIN orders o3 ON o3.id = c2.id JOIN customers c3 ON c3.id = o3.customer_id
JOIN orders o4 ON o4.id = c3.id JOIN customers c4 ON c4.id = o4.customer_id
WHERE o1.id BETWEEN {n+100001} AND {n+100020} ORDER BY o1.id LIMIT 20
