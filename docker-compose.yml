# The throwaway servers of `make test`, each on a free loopback port.
name: locksql-test

x-password: &password "a@b:c/d?e#f%2 g-Zq7"

x-mysql: &mysql
  command: [--max-allowed-packet=1G, --max-connections=300, --innodb-flush-log-at-trx-commit=0]
  configs: [{source: admin, target: /docker-entrypoint-initdb.d/admin.sql}]
  ports: ["127.0.0.1::3306"]
  environment:
    MYSQL_ROOT_PASSWORD: *password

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

configs:
  admin:
    content: |
      CREATE USER IF NOT EXISTS admin IDENTIFIED BY 'a@b:c/d?e#f%2 g-Zq7';
      GRANT ALL ON *.* TO admin WITH GRANT OPTION;
