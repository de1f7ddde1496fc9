package rpc

import (
	"context"
	"encoding/json"

	"github.com/locksql/locksql/proxy/api"
)

// Status asks one profile's console.
func (c *Client) Status(ctx context.Context, profile string) (status api.Status, err error) {
	err = Call(ctx, c, profile, MethodStatus, NoParams{}, func(answer Answer) error { return json.Unmarshal(answer.Object, &status) })
	return status, err
}

// Overview asks one profile's console or, for an empty name, all of them.
func (c *Client) Overview(ctx context.Context, only string) (api.Overview, error) {
	_, profiles, err := c.Locate()
	if err != nil || len(profiles) == 0 || only != "" {
		if _, only, err = c.choose(only); err != nil {
			return api.Overview{}, err
		}
		profiles = []string{only}
	}
	var overview api.Overview
	for _, profile := range profiles {
		state := api.ProfileState{Profile: profile}
		if status, err := c.Status(ctx, profile); err == nil {
			state.Running, state.Status = true, &status
		} else {
			state.Error, state.Start = err.Error(), api.AsError(err).Failure().Start
		}
		overview.Profiles = append(overview.Profiles, state)
	}
	return overview, nil
}
