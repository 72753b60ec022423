/* Fuzzes CFI without an ELF file around it. Each input is parsed as .eh_frame, as .debug_frame and
 * as one DWARF expression, and is also the stack that expressions read. */
#include "input.h"
#include "symbol/elf/fde_table.h"
#include "unwind/frame_state.h"

static void evaluate(const struct value_rule *rule, const uint8_t *data, size_t size)
{
	const struct arch_info arch = { .word_size = size & 1 ? 4 : 8 };
	struct frame_state state = {
		.arch = &arch, .known = 0xffff, .stack = data, .stack_size = size
	};
	uint64_t cfa = size / 2, value;

	if (rule->kind != RULE_EXPRESSION && rule->kind != RULE_AT_EXPRESSION)
		return;
	evaluate_expression(rule, &state, NULL, &value);
	evaluate_expression(rule, &state, &cfa, &value);
}

static void try_table(struct fde_table *table, const uint8_t *data, size_t size)
{
	struct frame_rule rule;

	if (!table)
		return;
	array_for (function, &table->functions) {
		uint64_t length = function->end - function->start;

		for (unsigned half = 0; half <= 2; half++) {
			if (!cfi_rule_in_table(table, function->start + (length - 1) / 2 * half,
					       &rule))
				continue;
			evaluate(&rule.cfa, data, size);
			for (size_t i = 0; i < rule.count; i++)
				evaluate(&rule.changed[i], data, size);
		}
	}
	fde_table_free(table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);
	struct elf_section sections[] = {
		{ .name = ".eh_frame", .type = SHT_PROGBITS, .address = 0x10000, .size = size },
		{ .name = ".debug_frame", .type = SHT_PROGBITS, .size = size },
	};
	const struct elf_file elf = {
		.fd = input.fd,
		.size = size,
		.is_64 = !(size & 1),
		.sections = { .items = sections, .count = ARRAY_SIZE(sections) },
	};

	try_table(fde_table_from_eh_frame(&elf), data, size);
	try_table(fde_table_from_debug_frame(&elf), data, size);
	evaluate(&(struct value_rule){ .kind = RULE_EXPRESSION,
				       .expression_size = size,
				       .expression = data },
		 data, size);
	return 0;
}
