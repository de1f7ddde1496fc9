package stream

import (
	"testing"

	"github.com/locksql/locksql/internal/ticket"
)

func TestATokenLeavesHalfOfTheFilesToTheOthers(t *testing.T) {
	token := func(id int) *spool { return &spool{owner: ticket.Principal{Kind: ticket.Token, ID: id}} }
	first, more, other := token(1), token(1), token(2)
	if !first.charge(maxSaved/2) || more.charge(1) || !other.charge(1) {
		t.Error("a token's share is not half")
	}
	for _, s := range []*spool{first, more, other} {
		s.close()
	}
	again := token(1)
	defer again.close()
	if !again.charge(maxSaved / 2) {
		t.Error("closing gave nothing back")
	}
}
