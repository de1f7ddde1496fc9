package session

import (
	"context"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/mysql"
	"github.com/locksql/locksql/wire/postgres"
	"github.com/locksql/locksql/wire/sqlite"
)

var connectors = map[catalog.Engine]func(context.Context, wire.Target) (wire.Conn, error){
	catalog.Postgres: postgres.Connect,
	catalog.MySQL:    mysql.Connect,
	catalog.MariaDB:  mysql.Connect,
	catalog.SQLite:   sqlite.Connect,
}
