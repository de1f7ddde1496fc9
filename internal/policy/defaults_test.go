package policy

import (
	"slices"
	"testing"
	"time"

	"github.com/locksql/locksql/internal/testkit"
)

// release swaps the table of keys for that of another release, until the test ends.
func release(t *testing.T, change func([]key) []key) {
	original := keys
	table := change(slices.Clone(original()))
	keys = func() []key { return table }
	t.Cleanup(func() { keys = original })
}

// upgraded returns a workspace that was approved before two keys came: references, whose
// default now allows more outside production, and limits.lock_timeout, whose default does not.
func upgraded(t *testing.T, config string) *workspace {
	added := func(k key) bool { return k.name == "references" || k.name == "limits.lock_timeout" }
	current := keys()
	release(t, func(all []key) []key { return slices.DeleteFunc(all, added) })
	w := newWorkspace(t, config, "")
	k := w.open()
	testkit.NoError(t, k.Approve(k.Pending(), "dev"))
	release(t, func([]key) []key {
		all := slices.Clone(current)
		all[slices.IndexFunc(all, added)].setting = field(func(p *Profile) *bool { return &p.References },
			boolean, toward(false, true), byStage(true, false)).formerly(always(false))
		return all
	})
	return w
}

const offer = "loosens   references: false → true (the new default)"

func TestANewDefaultThatAllowsNoMoreAsksNothing(t *testing.T) {
	k := upgraded(t, local+"production = true").open()
	if k.Started() != (Update{}) || k.MustTypeName() || k.InForce().Profile.Limits.LockTimeout != 2*time.Second {
		t.Errorf("%+v, with %+v", k.Started(), k.InForce().Profile.Limits)
	}
}

func TestALooserNewDefaultWaitsForTheHuman(t *testing.T) {
	w := upgraded(t, local)
	// An offer that got no answer comes again, even if the policy was saved meanwhile.
	_, err := w.open().AddMask("a.b.c")
	testkit.NoError(t, err)
	k := w.open()
	wantLines(t, k.Pending(), offer)
	if k.InForce().Profile.References {
		t.Error("the new default is in force before its review")
	}
	testkit.NoError(t, k.Approve(k.Pending(), ""))
	if k = w.open(); k.Pending() != nil || !k.InForce().Profile.References {
		t.Errorf("after approval, %+v waits", k.Pending())
	}
}

func TestADeclinedDefaultIsNotOfferedAgain(t *testing.T) {
	w := upgraded(t, local)
	k := w.open()
	testkit.NoError(t, k.Refuse(k.Pending()))
	for _, k := range []*Keeper{k, w.open()} {
		if k.Pending() != nil || k.Refused() != nil || k.InForce().Profile.References {
			t.Errorf("pending %+v, refused %+v", k.Pending(), k.Refused())
		}
	}

	// It does not ride along with a later change.
	w.write("config.toml", local+"tier = 'write'")
	k = w.open()
	wantLines(t, k.Pending(), "loosens   tier: read → write")
	testkit.NoError(t, k.Approve(k.Pending(), ""))
	if k = w.open(); k.Pending() != nil || k.InForce().Profile.References {
		t.Errorf("after another change, %+v waits", k.Pending())
	}

	w.write("config.toml", local+"tier = 'write'\nreferences = true")
	wantLines(t, k.Poll().Pending, "loosens   references: false → true")
	testkit.NoError(t, k.Approve(k.Pending(), ""))
	w.write("config.toml", local+"tier = 'write'")
	if k = w.open(); k.Started() != (Update{}) || !k.InForce().Profile.References {
		t.Errorf("leaving the key at its approved default: %+v", k.Started())
	}
}
