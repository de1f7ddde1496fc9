package policy

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/locksql/locksql/internal/audit"
	"github.com/locksql/locksql/internal/files"
	"github.com/locksql/locksql/internal/pii"
	"github.com/locksql/locksql/internal/ticket"
)

// PollInterval is how often Poll should be called.
const PollInterval = 2 * time.Second

// Options says which policy a Keeper keeps.
type Options struct {
	Project files.Project
	// Profile may be empty when there is only one.
	Profile string
	// Separated says that the console has an account of its own. It then keeps
	// its rule sets in its own state, and writes nothing in the workspace.
	Separated bool
	// Audit writes a record to the disk. It must not call the Keeper.
	Audit func(audit.Record) error
}

// Keeper holds the policy in force. The files only propose: what tightens
// applies at once, and what loosens waits for Approve. It is safe for concurrent use.
type Keeper struct {
	inForce          atomic.Pointer[Policy]
	pending, refused atomic.Pointer[Change]
	audit            func(audit.Record) error
	// settle waits for a file that is being written.
	settle func()

	mutex    sync.Mutex
	source   source
	proposed proposal
	// declined holds the loosenings that block nothing, because the human has said no to them.
	declined map[Difference]bool
	answers  answers
	// unsaved says that the policy in force is tighter than the stored one.
	unsaved bool
	// problem is why the files do not load, and reported the last problem that Poll returned.
	problem  error
	reported string
	started  Update
}

// Update is what is new since the last look at the files. Each field may be nil.
type Update struct {
	// Applied is a tightening that is now in force.
	Applied *Change
	// Pending is a loosening that has started to wait for review.
	Pending *Change
	// Problem says why the files were not taken, or the change not recorded.
	Problem error
	// Notice tells of workspace rules that a console with its own copy does not take.
	Notice string
}

// Open reads the approved policy and the files. At a profile's first start
// InForce is nil until the pending change is approved.
func Open(options Options) (*Keeper, error) {
	k := &Keeper{
		audit:  options.Audit,
		settle: func() { time.Sleep(100 * time.Millisecond) },
		source: source{project: options.Project, profile: options.Profile, separated: options.Separated},
	}
	proposed, err := k.source.propose()
	if err != nil {
		return nil, err
	}
	k.source.profile = proposed.Profile.Name
	approved, given, err := loadApproved(options.Project, proposed.Profile.Name)
	if err != nil {
		return nil, err
	}
	k.inForce.Store(approved)
	k.answers = given
	k.started = k.take(proposed)
	return k, nil
}

// Started returns what Open found, for the console to tell.
func (k *Keeper) Started() Update { return k.started }

// InForce returns the policy to obey. A different pointer means a different policy.
func (k *Keeper) InForce() *Policy { return k.inForce.Load() }

// Pending returns the change that waits for review, or nil. Plans are refused meanwhile.
func (k *Keeper) Pending() *Change { return k.pending.Load() }

// Refused returns a change that the files still propose after the human said
// no, or nil. It blocks nothing, and can still be approved.
func (k *Keeper) Refused() *Change { return k.refused.Load() }

// Problem returns why the files do not load at present, or nil.
func (k *Keeper) Problem() error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.problem
}

// RuleFile returns the file that the rules in force are read from and added to.
func (k *Keeper) RuleFile() string {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	policy := k.InForce()
	if policy == nil {
		policy = k.proposed.Policy
	}
	_, path, _ := k.source.rulePaths(policy.Profile.RuleSet)
	return path.String()
}

// AppendedPlains returns the plain rules that locksql itself wrote into that file, as opposed to the human's own.
func (k *Keeper) AppendedPlains() pii.Rules {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	inForce := k.InForce()
	_, path, pathErr := k.source.rulePaths(inForce.Profile.RuleSet)
	data, err := path.Read()
	if pathErr != nil || err != nil {
		return inForce.Rules // With no way to tell, none counts as the human's own.
	}
	return pii.AppendedPlains(data)
}

// Poll looks at the files again. It reports each problem once.
func (k *Keeper) Poll() Update {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	update := k.look()
	if k.unsaved && update.Applied == nil {
		update.Problem = errors.Join(update.Problem, k.save())
	}
	problem := ""
	if update.Problem != nil {
		problem = update.Problem.Error()
	}
	if problem == k.reported {
		update.Problem = nil
	}
	k.reported = problem
	return update
}

func (k *Keeper) look() Update {
	if k.source.unchanged() {
		return Update{Problem: k.problem}
	}
	proposed, err := k.source.propose()
	// An editor may have written half of a file, and half can be valid.
	k.settle()
	if !k.source.unchanged() {
		k.source.seen = nil
		return Update{Problem: k.problem}
	}
	k.problem = nil
	if err != nil {
		k.problem = fmt.Errorf("the approved policy stays in force: %w", err)
		return Update{Problem: k.problem}
	}
	return k.take(proposed)
}

// take applies what tightens in a proposal and holds the rest.
func (k *Keeper) take(proposed proposal) (update Update) {
	if proposed.ignored.Len() > 0 && !proposed.ignored.Equal(k.proposed.ignored) {
		workspace, own, _ := k.source.rulePaths(proposed.Profile.RuleSet)
		update.Notice = fmt.Sprintf("%d rules of %s are not in force: "+
			"this console takes only new masks from there. Make other changes in %s",
			proposed.ignored.Len(), workspace, own)
	}
	k.proposed = proposed
	k.dropOvertaken()
	current := k.InForce()
	if current != nil {
		update.Applied = changeBetween(current, current.tightenedBy(k.wanted()))
		if update.Applied != nil {
			update.Problem = k.tighten(update.Applied, "")
		}
	}
	update.Pending = k.hold()
	if update.Pending != nil && !update.Pending.First() {
		update.Problem = errors.Join(update.Problem, k.record(update.Pending, "pending", ""))
	}
	update.Problem = errors.Join(update.Problem, k.copyRules())
	return update
}

// copyRules brings the console's own rule set up to date, but only for the set
// in force: naming other sets must not let the agent seed them.
func (k *Keeper) copyRules() error {
	current, proposed := k.InForce(), &k.proposed
	if current == nil || current.Profile.RuleSet != proposed.Profile.RuleSet ||
		!proposed.copyMissing && proposed.toCopy.Len() == 0 {
		return nil
	}
	if err := k.source.editRules(proposed.Profile.RuleSet, pii.Rules{}, proposed.toCopy); err != nil {
		return err
	}
	proposed.toCopy, proposed.copyMissing = pii.Rules{}, false
	return nil
}

// tighten puts a change in force whatever else fails.
func (k *Keeper) tighten(change *Change, reason string) error {
	k.inForce.Store(change.To)
	return errors.Join(k.record(change, "tightened", reason), k.save())
}

// hold sorts what the files propose beyond the policy in force into pending or
// refused, and returns it if it has started to wait.
func (k *Keeper) hold() (newlyPending *Change) {
	change, waiting := changeBetween(k.InForce(), k.wanted()), k.Pending()
	if change != nil {
		k.markNewDefaults(change)
	}
	switch {
	case change == nil:
		k.declined = nil
		k.pending.Store(nil)
		k.refused.Store(nil)
	case k.isDeclined(change):
		k.refused.Store(change)
		k.pending.Store(nil)
	default:
		k.pending.Store(change)
		k.refused.Store(nil)
		if waiting == nil || !sameRequest(waiting, change) {
			return change
		}
	}
	return nil
}

func (k *Keeper) isDeclined(change *Change) bool {
	for _, d := range change.Differences {
		if d.Loosens && !k.declined[d] {
			return false
		}
	}
	return !change.First()
}

func (k *Keeper) save() error {
	err := saveApproved(k.source.project, k.InForce(), k.answers)
	k.unsaved = err != nil
	if k.unsaved {
		return fmt.Errorf("the policy is in force but not saved: %w", err)
	}
	return nil
}

func (k *Keeper) record(change *Change, decision, reason string) error {
	const maxRecorded = 200
	profile := &change.To.Profile
	record := audit.Record{
		Event: audit.Policy, Profile: profile.Name, Engine: profile.Engine, Host: profile.Host,
		Decision: decision, Reason: reason, Fingerprint: change.To.Fingerprint,
	}
	if decision == "approved" || decision == "refused" {
		record.DecidedBy = "human"
	}
	lines := change.Lines()
	last := len(lines) - 1
	if last > maxRecorded {
		// The last line of a long change sums it up.
		lines = append(lines[:maxRecorded-1], ticket.Line{
			Text: fmt.Sprintf("(%d lines left out)", last-maxRecorded+1),
		}, lines[last])
	}
	for _, line := range lines {
		record.Changes = append(record.Changes, line.Text)
	}
	return k.audit(record)
}
