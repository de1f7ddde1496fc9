# The throwaway servers of `make test`, each on a free loopback port.
# The profile "gateway" adds a gateway in front of two of them: see docs/team.md.
name: locksql-test

x-password: &password "a@b:c/d?e#f%2 g-Zq7"

x-mysql: &mysql
  command: [--max-allowed-packet=1G, --max-connections=300, --innodb-flush-log-at-trx-commit=0]
  configs: [{source: admin, target: /docker-entrypoint-initdb.d/admin.sql}]
  ports: ["127.0.0.1::3306"]
  environment:
    MYSQL_ROOT_PASSWORD: *password
    MYSQL_DATABASE: example

services:
  postgres:
    image: postgres:15
    command: [postgres, -F, --max_connections=200]
    ports: ["127.0.0.1::5432"]
    environment:
      POSTGRES_USER: admin
      POSTGRES_PASSWORD: *password
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C
  mysql:
    <<: *mysql
    image: mysql:8.4
  mariadb:
    <<: *mysql
    image: mariadb:10.11
  certificate:
    profiles: [gateway]
    image: postgres:15 # for its openssl
    volumes: ["tls:/tls"]
    entrypoint: [sh, -c]
    command:
      - >-
        test -f /tls/lox.crt || { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365
        -subj /CN=localhost -addext subjectAltName=DNS:localhost,DNS:gateway -keyout /tls/lox.key -out /tls/lox.crt
        && chown 10001 /tls/lox.key; }
  gateway:
    profiles: [gateway]
    build: .
    user: locksql
    working_dir: /srv/locksql
    entrypoint: [lox, run, --listen, ":8443", --listen-mysql, "mariadb=:13306", --tls-cert, /tls/lox.crt, --tls-key, /tls/lox.key]
    ports: ["127.0.0.1:8443:8443", "127.0.0.1:13306:13306"]
    volumes: ["./packaging/compose:/srv/locksql:ro", "tls:/tls:ro", "gateway:/home/locksql"]
    stdin_open: true
    tty: true
    stop_grace_period: 45s
    depends_on:
      certificate: {condition: service_completed_successfully}
      postgres: {condition: service_started}
      mariadb: {condition: service_started}

volumes:
  tls:
  gateway:

configs:
  admin:
    content: |
      CREATE USER IF NOT EXISTS admin IDENTIFIED BY 'a@b:c/d?e#f%2 g-Zq7';
      GRANT ALL ON *.* TO admin WITH GRANT OPTION;
