/* Evaluates the DWARF expressions that describe PLTs, signal frames, realigned stacks, and frames
 * that hold SVE vectors. */
#include <dwarf.h>

#include "base/leb128.h"
#include "unwind/frame_state.h"

enum { MAX_DEPTH = 32, MAX_STEPS = 1000 };

struct dwarf_expr {
	struct frame_state *state;
	struct cursor code; /* any error sets code.failed */
	size_t depth;
	uint64_t stack[MAX_DEPTH];
};

static void push(struct dwarf_expr *e, uint64_t value)
{
	e->code.failed |= e->depth == MAX_DEPTH;
	if (!e->code.failed)
		e->stack[e->depth++] = value;
}

static uint64_t peek(struct dwarf_expr *e, size_t below_top)
{
	e->code.failed |= below_top >= e->depth;
	return e->code.failed ? 0 : e->stack[e->depth - 1 - below_top];
}

static uint64_t pop(struct dwarf_expr *e)
{
	uint64_t value = peek(e, 0);

	e->depth -= !e->code.failed;
	return value;
}

static uint64_t register_plus_offset(struct dwarf_expr *e, uint64_t number)
{
	uint64_t value = 0;

	if (e->state->vg && number == e->state->arch->vg)
		value = e->state->vg;
	else
		e->code.failed |= !state_register(e->state, number, &value);
	return value + take_sleb(&e->code);
}

static uint64_t dereference(struct dwarf_expr *e, uint64_t address)
{
	uint64_t value = 0;

	e->code.failed = e->code.failed || !state_read(e->state, address, &value);
	return value;
}

static uint64_t combine(struct dwarf_expr *e, uint8_t operation)
{
	uint64_t b = pop(e), a = pop(e);

	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		e->code.failed = true;
		return 0;
	}
}

/* Evaluates an operation that pushes exactly one value. */
static uint64_t compute(struct dwarf_expr *e, uint8_t operation)
{
	struct cursor *c = &e->code;

	switch (operation) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return operation - DW_OP_lit0;
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(e, operation - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(e, take_uleb(c));
	case DW_OP_const1u:
		return take_u8(c);
	case DW_OP_const1s:
		return (int8_t)take_u8(c);
	case DW_OP_const2u:
		return take_u16(c);
	case DW_OP_const2s:
		return (int16_t)take_u16(c);
	case DW_OP_const4u:
		return take_u32(c);
	case DW_OP_const4s:
		return (int32_t)take_u32(c);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return take_u64(c);
	case DW_OP_constu:
		return take_uleb(c);
	case DW_OP_consts:
		return take_sleb(c);
	case DW_OP_dup:
		return peek(e, 0);
	case DW_OP_over:
		return peek(e, 1);
	case DW_OP_pick:
		return peek(e, take_u8(c));
	case DW_OP_deref:
		return dereference(e, pop(e));
	case DW_OP_plus_uconst:
		return pop(e) + take_uleb(c);
	case DW_OP_neg:
		return -pop(e);
	case DW_OP_not:
		return ~pop(e);
	default:
		return combine(e, operation);
	}
}

static void jump_if(struct dwarf_expr *e, bool condition)
{
	int16_t distance = take_u16(&e->code);
	size_t target = e->code.at + (condition ? distance : 0);

	e->code.failed |= target > e->code.size;
	if (!e->code.failed)
		e->code.at = target;
}

static void step(struct dwarf_expr *e)
{
	uint8_t operation = take_u8(&e->code);

	if (operation == DW_OP_drop) {
		pop(e);
	} else if (operation == DW_OP_swap) {
		uint64_t top = pop(e), second = pop(e);

		push(e, top);
		push(e, second);
	} else if (operation == DW_OP_skip || operation == DW_OP_bra) {
		jump_if(e, operation == DW_OP_skip || pop(e));
	} else if (operation != DW_OP_nop) {
		push(e, compute(e, operation));
	}
}

bool evaluate_expression(const struct value_rule *rule, struct frame_state *state,
			 const uint64_t *cfa, uint64_t *result)
{
	struct dwarf_expr e = {
		.state = state,
		.code = cursor_over(rule->expression, rule->expression_size, state->swap),
	};

	if (cfa)
		push(&e, *cfa);
	for (unsigned steps = 0; !e.code.failed && cursor_left(&e.code); steps++) {
		e.code.failed = steps == MAX_STEPS;
		step(&e);
	}
	*result = pop(&e);
	return !e.code.failed;
}
