package main

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/proxy/rpc"
)

func applyCommand() *cobra.Command {
	var params rpc.QueryParams
	cmd := &cobra.Command{
		Use:     "apply FILE|-",
		Short:   "Run a script of writes and DDL: one ticket, all or nothing",
		Example: `  locksql apply --intent "refund order 5" refund.sql`,
		Args:    cobra.ExactArgs(1),
	}
	remote, wait := clientFlags(cmd), waitFlag(cmd)
	databaseFlag(cmd, &params.DB)
	intentFlag(cmd, &params.Intent)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if params.SQL, err = readScript(cmd, args[0]); err != nil {
			return usageError(err)
		}
		params.WaitMS, params.Requester = wait.Milliseconds(), rpc.EnvironmentRequester("")
		return call(cmd, remote, rpc.MethodApply, params)
	}
	return cmd
}

func readScript(cmd *cobra.Command, path string) (string, error) {
	_, data, err := readInput(cmd, path)
	if err == nil {
		data, err = files.Text(data)
	}
	if err == nil && (!utf8.Valid(data) || slices.Contains(data, 0)) {
		err = errors.New("the script is not UTF-8 text: save it as UTF-8")
	}
	return string(data), err
}

func undoCommand() *cobra.Command {
	var params rpc.UndoParams
	cmd := &cobra.Command{
		Use:     "undo CHANGE",
		Short:   "Put back the rows of a change, unless they have changed since",
		Example: "  locksql undo 01JGKXM6V3S1Q8Z4T0B7N5C2WD",
		Args:    cobra.ExactArgs(1),
	}
	remote, wait := clientFlags(cmd), waitFlag(cmd)
	intentFlag(cmd, &params.Intent)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		params.Change, params.WaitMS, params.Requester = args[0], wait.Milliseconds(), rpc.EnvironmentRequester("")
		return call(cmd, remote, rpc.MethodUndo, params)
	}
	return cmd
}
