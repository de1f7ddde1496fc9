package proxy

import (
	"github.com/locksql/locksql/analyzer/syntax"
	"github.com/locksql/locksql/proxy/api"
)

// Status describes the session. It does not reach the database, and is no activity.
func (g *Gate) Status() api.Status {
	profile, switches := g.Profile(), g.Switches()
	status := api.Status{
		Profile: profile.Name, Engine: profile.Engine, Host: profile.Address(), HostConfirmed: true, Production: profile.Production,
		AutoApprove: switches.Auto, AllowUnmask: switches.Unmask, ShowResults: switches.ShowResults,
		Tier: profile.Tier, Databases: g.config.Session.Databases(), Limits: profile.Limits, Auto: profile.Auto,
		Instance: g.config.Instance, PolicyPending: g.checkReview() != nil, Grants: g.Grants(),
		Health: api.Health{ReadOnly: profile.Tier == syntax.TierRead, NoSecret: g.config.Session.Server().NoSecret},
	}
	g.config.Describe(&status)
	return status
}
