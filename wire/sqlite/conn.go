// Package sqlite is the back end for SQLite files. The engine runs in this process, through its C interface
// (handle.go). Each call goes through these phases:
//
//  1. Check that the file was not replaced (file.go), begin a transaction, and bring the schema up to date.
//  2. Compile the statement behind an authorizer that denies whatever it does not know (authorizer.go).
//  3. Step through its rows (rows.go), and commit a write that kept to its bound (run.go).
//
// SQLite's plan has no figures, so Explain reads the bytecode (program.go) for loops, filters and limits
// (explain.go, query.go, access.go), and measures the tables itself (size.go).
package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/wire"
)

const (
	mainSchema = "main"
	// maxValue bounds a value or a stored row, since SQLite loads each whole.
	maxValue = 64 << 20
	// lockWait is how long a read waits for another program's lock, and pause how often it looks.
	lockWait = 2 * time.Second
	pause    = 2 * time.Millisecond
)

var patchOnce sync.Once

type conn struct {
	handle
	file     file
	readOnly bool
	// lockTimeout stands in for lockWait while writing is set.
	lockTimeout time.Duration
	writing     bool
	// foreignKeys says that they are enforced at present.
	foreignKeys bool
	// modules names the modules of virtual tables, some of which are tables by themselves.
	modules map[string]bool
	// access holds the limits that are in force.
	access catalog.Access
	// version reads the schema's counter. Left unfinished, it holds a read transaction open.
	version cursor
	schema  *schema
	sizes   sizes
	guard   authorizer
	result  result

	templates templates

	// tx is set while a wire.Tx is open, and schemaUncommitted once that has run DDL.
	tx                *transaction
	schemaUncommitted bool

	// call is the context of the call in progress.
	call        context.Context
	lockedSince time.Time
	// SQLite holds only the addresses of these.
	onAuthorize func(*libc.TLS, uintptr, int32, uintptr, uintptr, uintptr, uintptr) int32
	onBusy      func(*libc.TLS, uintptr, int32) int32
}

// Connect opens the file at target.Path, which it never creates.
func Connect(ctx context.Context, target wire.Target) (wire.Conn, error) {
	patchOnce.Do(lib.PatchIssue199)
	// An absolute path is never read as a URI or as :memory:.
	path, err := filepath.Abs(target.Path)
	if err != nil {
		return nil, err
	}
	file, err := inspect(path)
	if err == nil && target.NoLinks && file.path != path {
		err = errors.New("it leads through a symbolic link, in a place where an agent could change that; " +
			"give the file's own path")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the SQLite file %s: %w", path, err)
	}
	c := &conn{file: file, readOnly: target.ReadOnly, lockTimeout: target.LockTimeout, call: ctx, schema: &schema{
		version: unread,
	}}
	if err = c.start(); err == nil {
		err = c.reading(ctx, 0, func() error { return nil })
	}
	if err != nil {
		_ = c.Close()
		// No row has been read yet, so the message can quote none.
		server, ok := errors.AsType[*wire.ServerError](err)
		if ok {
			err = errors.New(server.Message)
		}
		return nil, fmt.Errorf("cannot open the SQLite file %s: %w", path, err)
	}
	return c, nil
}

func (c *conn) start() error {
	flags, attached := int32(lib.SQLITE_OPEN_READONLY), int32(0)
	if !c.readOnly {
		flags, attached = lib.SQLITE_OPEN_READWRITE, 1 // VACUUM attaches its working copy
	}
	if err := c.open(c.file.path, flags|lib.SQLITE_OPEN_NOFOLLOW); err != nil {
		return err
	}
	lib.Xsqlite3_hard_heap_limit64(c.tls, maxHeap)
	lib.Xsqlite3_limit(c.tls, c.db, lib.SQLITE_LIMIT_LENGTH, maxValue)
	lib.Xsqlite3_limit(c.tls, c.db, lib.SQLITE_LIMIT_ATTACHED, attached)
	for option, on := range map[int32]bool{
		lib.SQLITE_DBCONFIG_DQS_DML: false, lib.SQLITE_DBCONFIG_DQS_DDL: false,
		lib.SQLITE_DBCONFIG_TRUSTED_SCHEMA: false, lib.SQLITE_DBCONFIG_DEFENSIVE: true,
	} {
		if err := c.configure(option, on); err != nil {
			return err
		}
	}
	c.onAuthorize, c.onBusy = c.authorize, c.awaitLock
	lib.Xsqlite3_set_authorizer(c.tls, c.db, callback(c.onAuthorize), 0)
	lib.Xsqlite3_busy_handler(c.tls, c.db, callback(c.onBusy), 0)
	// Without its module, a table in the file that shows raw pages cannot be read.
	err := c.check(c.withText("sqlite_dbpage", func(name uintptr) int32 {
		return lib.Xsqlite3_create_module(c.tls, c.db, name, 0, 0)
	}))
	if err == nil {
		c.modules = map[string]bool{}
		err = c.each("PRAGMA module_list", func(row cursor) { c.modules[fold(row.text(0))] = true })
	}
	if err == nil {
		c.version, err = c.prepare("PRAGMA main.schema_version")
	}
	return err
}

func (c *conn) configure(option int32, on bool) error {
	return c.check(lib.Xsqlite3_db_config(c.tls, c.db, option, libc.VaList(c.scratch, libc.Bool32(on), uintptr(0))))
}

func (c *conn) awaitLock(_ *libc.TLS, _ uintptr, tries int32) int32 {
	if tries == 0 {
		c.lockedSince = time.Now()
	}
	limit := lockWait
	if c.writing {
		limit = cmp.Or(c.lockTimeout, lockWait)
	}
	if c.call.Err() != nil || time.Since(c.lockedSince) > limit {
		return 0
	}
	time.Sleep(pause)
	return 1
}

// withTimeout runs work, and interrupts it when ctx ends or a positive timeout passes.
func (c *conn) withTimeout(ctx context.Context, timeout time.Duration, work func() error) error {
	if c.db == 0 {
		return wire.ErrConnectionLost
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.call = ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		c.call, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	done := make(chan struct{})
	stop := context.AfterFunc(c.call, func() { interruptUntil(c.db, done) })
	defer func() {
		c.call = context.Background()
		if !stop() {
			done <- struct{}{}
		}
	}()
	err := c.checkFile()
	if err == nil {
		err = work()
	}
	ended := c.call.Err()
	if ended != nil && (errors.Is(err, ended) || hasState(err, interrupted) || hasState(err, wire.StateLocked)) {
		return cmp.Or(ctx.Err(), wire.ErrTimeout)
	}
	return c.file.explain(err)
}

// interruptUntil repeats itself because SQLite forgets an interrupt that comes between two statements.
func interruptUntil(db uintptr, done <-chan struct{}) {
	tls := libc.NewTLS()
	defer tls.Close()
	for {
		lib.Xsqlite3_interrupt(tls, db)
		select {
		case <-done:
			return
		case <-time.After(pause):
		}
	}
}

// reading runs work in a read transaction, with c.schema up to date.
func (c *conn) reading(ctx context.Context, timeout time.Duration, work func() error) error {
	return c.withTimeout(ctx, timeout, func() error {
		defer c.version.reset()
		if err := c.pinSchema(); err != nil {
			return err
		}
		return work()
	})
}

func (c *conn) Server() wire.Server {
	return wire.Server{Engine: catalog.SQLite, Version: lib.SQLITE_VERSION, NoSecret: true, TransactionalDDL: true}
}

func (c *conn) Ping(ctx context.Context) (readOnly bool, err error) {
	return false, c.withTimeout(ctx, 0, func() error { return nil })
}

func (c *conn) Databases(ctx context.Context) ([]string, error) {
	if _, err := c.Ping(ctx); err != nil {
		return nil, err
	}
	return []string{mainSchema}, nil
}

func (c *conn) Close() error {
	if c.tls == nil {
		return nil
	}
	if c.version.stmt != 0 {
		c.version.finalize()
	}
	c.templates.clear()
	c.close()
	return nil
}
