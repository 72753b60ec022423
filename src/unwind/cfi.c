#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/leb128.h"

enum { MAX_REMEMBERED = 16, DW_CFA_AARCH64_negate_ra_state_with_pc = 0x2c };

struct cfi_row {
	struct value_rule cfa;
	uint64_t cfa_offset; /* survives a CFA expression, as hand-written assembly expects */
	uint64_t changed;    /* a bit for each register that has a rule; the others' are garbage */
	struct value_rule registers[RULE_REGISTERS];
};

struct cfi_rows {
	struct cfi_row current, initial;
	size_t remembered_count;
	struct cfi_row remembered[MAX_REMEMBERED];
};

/* It is apart from the rows, and its address never escapes, so that it can stay in registers. */
struct cfi_interpreter {
	const struct fde *entry;
	struct cursor code;
	uint64_t address; /* where the row starts to apply */
	struct cfi_rows *rows;
};

static void copy_row(struct cfi_row *to, const struct cfi_row *from)
{
	memcpy(to, from, offsetof(struct cfi_row, registers));
	for (uint64_t left = from->changed; left; left &= left - 1)
		to->registers[__builtin_ctzll(left)] = from->registers[__builtin_ctzll(left)];
}

/* Rules for vector and special registers are ignored, because unwinding never needs them. */
static ALWAYS_INLINE void set_rule(struct cfi_interpreter *in, uint64_t target,
				   struct value_rule rule)
{
	if (target >= RULE_REGISTERS)
		return;
	rule.target = target;
	in->rows->current.registers[target] = rule;
	in->rows->current.changed |= UINT64_C(1) << target;
}

static ALWAYS_INLINE void set_scaled(struct cfi_interpreter *in, uint64_t target,
				     enum rule_kind kind, uint64_t count)
{
	set_rule(in, target,
		 (struct value_rule){ .kind = kind, .offset = count * in->entry->data_alignment });
}

static ALWAYS_INLINE void restore(struct cfi_interpreter *in, uint64_t target)
{
	const struct cfi_row *initial = &in->rows->initial;

	set_rule(in, target,
		 target < RULE_REGISTERS && initial->changed >> target & 1
			 ? initial->registers[target]
			 : (struct value_rule){ .kind = RULE_SAME });
}

static ALWAYS_INLINE struct value_rule take_register_rule(struct cursor *c, uint64_t offset)
{
	uint64_t source = take_uleb(c);

	return (struct value_rule){ .kind = RULE_REGISTER,
				    .source = MIN(source, RULE_REGISTERS),
				    .offset = offset };
}

static ALWAYS_INLINE struct value_rule take_expression_rule(struct cursor *c, enum rule_kind kind)
{
	uint64_t size = take_uleb(c);

	return (struct value_rule){ .kind = kind,
				    .expression_size = size,
				    .expression = take_bytes(c, size) };
}

static ALWAYS_INLINE void set_cfa_offset(struct cfi_interpreter *in, uint64_t offset)
{
	in->rows->current.cfa_offset = offset;
	if (in->rows->current.cfa.kind == RULE_REGISTER)
		in->rows->current.cfa.offset = offset;
}

/* Each of these three returns false for an opcode outside its group. */

static ALWAYS_INLINE bool change_cfa(struct cfi_interpreter *in, uint8_t operation)
{
	struct value_rule *cfa = &in->rows->current.cfa;
	struct cursor *c = &in->code;

	switch (operation) {
	case DW_CFA_def_cfa:
		*cfa = take_register_rule(c, 0);
		set_cfa_offset(in, take_uleb(c));
		return true;
	case DW_CFA_def_cfa_sf:
		*cfa = take_register_rule(c, 0);
		set_cfa_offset(in, take_sleb(c) * in->entry->data_alignment);
		return true;
	case DW_CFA_def_cfa_register:
		*cfa = take_register_rule(c, in->rows->current.cfa_offset);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		set_cfa_offset(in, take_sleb(c) * in->entry->data_alignment);
		return true;
	case DW_CFA_def_cfa_expression:
		*cfa = take_expression_rule(c, RULE_EXPRESSION);
		return true;
	default:
		return false;
	}
}

static ALWAYS_INLINE bool change_register(struct cfi_interpreter *in, uint8_t operation)
{
	struct cursor *c = &in->code;
	uint64_t target = take_uleb(c);

	switch (operation) {
	case DW_CFA_offset_extended:
		set_scaled(in, target, RULE_AT_CFA, take_uleb(c));
		return true;
	case DW_CFA_offset_extended_sf:
		set_scaled(in, target, RULE_AT_CFA, take_sleb(c));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		set_scaled(in, target, RULE_AT_CFA, -take_uleb(c));
		return true;
	case DW_CFA_val_offset:
		set_scaled(in, target, RULE_CFA, take_uleb(c));
		return true;
	case DW_CFA_val_offset_sf:
		set_scaled(in, target, RULE_CFA, take_sleb(c));
		return true;
	case DW_CFA_restore_extended:
		restore(in, target);
		return true;
	case DW_CFA_undefined:
		set_rule(in, target, (struct value_rule){ .kind = RULE_UNDEFINED });
		return true;
	case DW_CFA_same_value:
		set_rule(in, target, (struct value_rule){ .kind = RULE_SAME });
		return true;
	case DW_CFA_register:
		set_rule(in, target, take_register_rule(c, 0));
		return true;
	case DW_CFA_expression:
		set_rule(in, target, take_expression_rule(c, RULE_AT_EXPRESSION));
		return true;
	case DW_CFA_val_expression:
		set_rule(in, target, take_expression_rule(c, RULE_EXPRESSION));
		return true;
	default:
		return false;
	}
}

static ALWAYS_INLINE bool change_row(struct cfi_interpreter *in, uint8_t operation)
{
	const struct fde *entry = in->entry;
	struct cfi_rows *rows = in->rows;
	struct cursor *c = &in->code;

	switch (operation) {
	case DW_CFA_set_loc: {
		struct cursor copy = *c;

		in->address = take_eh_pointer(entry->table, &copy, entry->pointer_encoding);
		*c = copy;
		return true;
	}
	case DW_CFA_advance_loc1:
		in->address += take_u8(c) * entry->code_alignment;
		return true;
	case DW_CFA_advance_loc2:
		in->address += take_u16(c) * entry->code_alignment;
		return true;
	case DW_CFA_advance_loc4:
		in->address += take_u32(c) * entry->code_alignment;
		return true;
	case DW_CFA_remember_state:
		c->failed |= rows->remembered_count == MAX_REMEMBERED;
		if (!c->failed)
			copy_row(&rows->remembered[rows->remembered_count++], &rows->current);
		return true;
	case DW_CFA_restore_state:
		c->failed |= !rows->remembered_count;
		if (!c->failed)
			copy_row(&rows->current, &rows->remembered[--rows->remembered_count]);
		return true;
	case DW_CFA_GNU_args_size:
		take_uleb(c);
		return true;
	/* The unwinder strips pointer authentication codes from every return address anyway. */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_AARCH64_negate_ra_state_with_pc:
	case DW_CFA_nop:
		return true;
	default:
		return false;
	}
}

static bool run(struct cfi_rows *rows, const struct fde *entry, const struct cursor *code,
		uint64_t address)
{
	struct cfi_interpreter *in = &(struct cfi_interpreter){ entry, *code, entry->start, rows };

	while (!in->code.failed && cursor_left(&in->code) && in->address <= address) {
		uint8_t operation = take_u8(&in->code), operand = operation & 0x3f;

		if ((operation & 0xc0) == DW_CFA_advance_loc)
			in->address += operand * in->entry->code_alignment;
		else if (operation == DW_CFA_def_cfa_offset)
			set_cfa_offset(in, take_uleb(&in->code));
		else if ((operation & 0xc0) == DW_CFA_offset)
			set_scaled(in, operand, RULE_AT_CFA, take_uleb(&in->code));
		else if ((operation & 0xc0) == DW_CFA_restore)
			restore(in, operand);
		else if (!change_cfa(in, operation) && !change_row(in, operation) &&
			 !change_register(in, operation))
			return false;
	}
	return !in->code.failed;
}

static bool rule_in_fde(const struct fde *entry, uint64_t address, struct frame_rule *rule)
{
	struct cfi_rows rows; /* too large to clear each time */
	struct cfi_row *row = &rows.current;

	memset(row, 0, offsetof(struct cfi_row, registers));
	rows.initial.changed = rows.remembered_count = 0;
	if (!run(&rows, entry, &entry->initial_instructions, UINT64_MAX))
		return false;
	copy_row(&rows.initial, row);
	if (!run(&rows, entry, &entry->instructions, address))
		return false;
	memset(rule, 0, offsetof(struct frame_rule, changed));
	rule->cfa = row->cfa;
	rule->return_register = entry->return_register;
	rule->is_signal = entry->is_signal;
	for (uint64_t left = row->changed; left; left &= left - 1)
		if (row->registers[__builtin_ctzll(left)].kind != RULE_SAME)
			rule->changed[rule->count++] = row->registers[__builtin_ctzll(left)];
	return rule->cfa.kind != RULE_SAME;
}

bool cfi_rule_in_table(const struct fde_table *table, uint64_t address, struct frame_rule *rule)
{
	struct fde fde;

	return fde_table_find(table, address, &fde) && fde.return_register < RULE_REGISTERS &&
	       rule_in_fde(&fde, address, rule);
}

bool cfi_rule_at_address(struct object_file *file, uint64_t address, struct frame_rule *rule)
{
	return cfi_rule_in_table(object_file_eh_frame(file), address, rule) ||
	       cfi_rule_in_table(object_file_debug_frame(file), address, rule);
}

bool cfi_rule_at_offset(struct object_file *file, uint64_t offset, struct frame_rule *rule)
{
	uint64_t address;

	return object_file_address(file, offset, &address) &&
	       cfi_rule_at_address(file, address, rule);
}
