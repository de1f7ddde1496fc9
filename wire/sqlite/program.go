package sqlite

import (
	"slices"
	"unsafe"

	lib "modernc.org/sqlite/lib"

	"github.com/locksql/locksql/wire"
)

// program is a statement's bytecode; an index into it is an address. The text
// of EXPLAIN QUERY PLAN names tables by alias and shows no filter, aggregate or
// LIMIT, all of which the bytecode does. Its layout is fixed by the pinned library.
type program []lib.TVdbeOp

// nowhere is the address of an instruction that was not found.
const nowhere = -1

func (c cursor) program() program {
	machine := at[lib.TVdbe](c.stmt)
	return unsafe.Slice(at[lib.TVdbeOp](machine.FaOp), machine.FnOp)
}

// is reports whether the address holds one of the opcodes.
func (p program) is(address int, opcodes ...uint8) bool {
	return 0 <= address && address < len(p) && slices.Contains(opcodes, p[address].Fopcode)
}

func (p program) target(address int) int { return int(p[address].Fp2) }

func (p program) jumps(address int) bool { return p[address].Fopcode <= lib.SQLITE_MX_JUMP_OPCODE }

// text is a line of the plan, at an Explain instruction.
func (p program) text(address int) string {
	return borrowed(operand(&p[address]))
}

// operand is an instruction's P4, as a pointer.
func operand(op *lib.TVdbeOp) uintptr { return *(*uintptr)(unsafe.Pointer(&op.Fp4)) }

// before finds the nearest of the opcodes ahead of an address.
func (p program) before(address int, opcodes ...uint8) int {
	for address--; address >= 0 && !p.is(address, opcodes...); {
		address--
	}
	return address
}

// positions reports whether an instruction starts a walk or a search of cursor P1, or of coroutine P1.
func (p program) positions(address int) bool {
	switch p[address].Fopcode {
	case lib.OP_Rewind, lib.OP_Last, lib.OP_SeekGE, lib.OP_SeekGT, lib.OP_SeekLE, lib.OP_SeekLT, lib.OP_SeekRowid,
		lib.OP_VFilter:
		return true
	}
	return p.is(address, lib.OP_Yield) && p.target(address) != 0
}

// loopEnd finds the instruction that repeats the walk starting at an address.
func (p program) loopEnd(start int) int {
	if p.is(start, lib.OP_SeekRowid) {
		return nowhere
	}
	for address := start + 1; address < len(p); address++ {
		if p.is(start, lib.OP_Yield) {
			if p.is(address, lib.OP_Goto) && p.target(address) == start {
				return address
			}
		} else if p[address].Fp1 == p[start].Fp1 && p.is(address, lib.OP_Next, lib.OP_Prev, lib.OP_VNext) &&
			p.target(address) > start {
			return address
		} else if p.is(address, lib.OP_Return) && address >= p.target(start) {
			break // a later branch of an OR may walk the same cursor
		}
	}
	return nowhere
}

// resumesOuterLoop reports whether jumping to an address abandons the row of a loop that began before start.
func (p program) resumesOuterLoop(address, start int) bool {
	if p.is(address, lib.OP_IfPos) && p.is(address+1, lib.OP_NullRow) {
		return true // the end of a LEFT JOIN
	}
	return p.is(address, lib.OP_Next, lib.OP_Prev, lib.OP_VNext, lib.OP_Goto) && p.target(address) <= start
}

// constant returns the integer that the instructions from an address on first put in a register.
func (p program) constant(register int32, from int) (value float64, ok bool) {
	for address := from; address < len(p); address++ {
		op := &p[address]
		if op.Fp2 == register {
			switch op.Fopcode {
			case lib.OP_Integer:
				return float64(op.Fp1), true
			case lib.OP_Int64:
				return float64(int64(op.Fp3)<<32 | int64(uint32(op.Fp1))), true
			}
		}
	}
	return 0, false
}

// limit returns the rows that a LIMIT's counter lets through, those of OFFSET included.
func (p program) limit(counter int32) float64 {
	offset, known := 0.0, true
	for _, op := range p {
		if op.Fopcode == lib.OP_OffsetLimit && (op.Fp1 == counter || op.Fp2 == counter) {
			counter = op.Fp1
			offset, known = p.constant(op.Fp3, 0)
			break
		}
	}
	limit, ok := p.constant(counter, 0)
	if !ok || !known || limit < 0 {
		return wire.Unknown
	}
	return limit + max(offset, 0)
}

// sortLimit returns how many rows the sort announced at an address keeps.
func (p program) sortLimit(announced int) float64 {
	for sort := announced; sort < len(p); sort++ {
		if !p.is(sort, lib.OP_Sort, lib.OP_SorterSort) {
			continue
		}
		for address := range announced {
			if p.is(address, lib.OP_IfNotZero) && p.is(address+1, lib.OP_Last) && p[address+1].Fp1 == p[sort].Fp1 {
				return p.limit(p[address].Fp1)
			}
		}
		break
	}
	return wire.Unknown
}
