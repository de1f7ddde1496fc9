package demo

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/wire"
	"github.com/locksql/locksql/wire/sqlite"
)

const (
	profile = "demo"
	config  = "[profiles." + profile + "]\nengine = \"sqlite\"\npath = \"shop.db\"\ntier = \"write\"\n"
)

//go:embed shop.sql
var shopSQL string

// laterSQL adds a table after the first scan.
//
//go:embed later.sql
var laterSQL string

// createShop makes dir a project with one profile and its database.
func createShop(ctx context.Context, dir string) (project files.Project, err error) {
	path := filepath.Join(dir, "shop.db")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
		return project, err
	}
	if err := runSQL(ctx, dir, shopSQL); err != nil {
		return project, err
	}
	if project, err = files.ProjectAt(dir); err != nil {
		return project, err
	}
	file, err := project.Config()
	if err != nil {
		return project, err
	}
	return project, file.Write([]byte(config), 0o600)
}

func runSQL(ctx context.Context, dir, script string) error {
	conn, err := sqlite.Connect(ctx, wire.Target{Engine: catalog.SQLite, Path: filepath.Join(dir, "shop.db")})
	if err != nil {
		return err
	}
	defer conn.Close()
	for sql := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		if _, err := conn.Exec(ctx,
			wire.Statement{SQL: sql, Tier: syntax.TierDDL, Timeout: time.Minute}, nil); err != nil {
			return err
		}
	}
	return nil
}
