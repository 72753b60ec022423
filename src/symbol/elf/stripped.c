/* Synthesizes symbols for functions that have none. FDEs and sections give their bounds. */
#include <inttypes.h>
#include <stdio.h>

#include "symbol/elf/elf_symbols.h"
#include "symbol/elf/fde_table.h"

enum { MAX_THUNK = 64 };

static void add_synthetic(struct symbol_table *table, uint64_t start, uint64_t end,
			  const char *name)
{
	const char *copy = arena_strdup(&table->names, name);

	if (copy)
		symbol_table_add(table, start, end,
				 (struct raw_symbol){ .name = copy, .name_size = strlen(copy) });
}

/* In the vdso, virtual addresses equal file offsets. */
static bool jumps_to(const struct elf_file *elf, const struct range *thunk, uint64_t target)
{
	SCOPED_BUFFER code = { 0 };

	if (thunk->end - thunk->start > MAX_THUNK ||
	    !elf_read_bytes(elf, thunk->start, thunk->end - thunk->start, &code))
		return false;
	for (size_t at = 0; at + 4 <= code.size; at++) {
		uint32_t word = load_u32(code.data + at, elf->swap);
		uint32_t distance = target - (thunk->start + at);

		if (elf->machine == EM_AARCH64
			    ? word == (0x14000000 | (distance >> 2 & 0x3ffffff))
			    : at && code.data[at - 1] == 0xe9 && word == distance - 4)
			return true;
	}
	return false;
}

/* Many compilers make an exported function a jump to a local one, which then gets its name. */
static void add_vdso_helper(struct symbol_table *table, size_t exported_count,
			    const struct elf_file *elf, const struct range *function)
{
	char name[32];

	for (size_t i = 0; i < exported_count; i++)
		if (table->ranges.items[i].start - function->start <
		    function->end - function->start)
			return;
	size_t count = table->ranges.count;
	for (size_t i = 0; i < exported_count; i++) {
		const struct range *thunk = &table->ranges.items[i];

		if (jumps_to(elf, thunk, function->start))
			symbol_table_add(table, function->start, function->end,
					 table->symbols.items[thunk->item]);
	}
	snprintf(name, sizeof name, "__vdso_0x%" PRIx64, function->start);
	if (table->ranges.count == count)
		add_synthetic(table, function->start, function->end, name);
}

void add_vdso_helpers(struct symbol_table *table, const struct elf_file *elf)
{
	SCOPED(fde_table_cleanup) struct fde_table *frames = fde_table_from_eh_frame(elf);
	size_t exported_count = table->ranges.count;

	if (frames)
		array_for (function, &frames->functions)
			add_vdso_helper(table, exported_count, elf, function);
}

/* _init and _fini have no FDE, and a library's first page fault is in _init. */
void add_init_and_fini(struct symbol_table *table, const struct elf_file *elf)
{
	array_for (section, &elf->sections)
		if (elf_section_is(section, ".init") || elf_section_is(section, ".fini"))
			add_synthetic(table, section->address, section->address + section->size,
				      section->name[1] == 'i' ? "_init" : "_fini");
}

void add_signal_trampoline(struct symbol_table *table, const struct elf_file *elf)
{
	struct fde fde;
	uint64_t address;

	/* Only a C library has a signal trampoline. */
	if (!symbol_table_address_of(table, "sigaction", &address))
		return;
	SCOPED(fde_table_cleanup) struct fde_table *frames = fde_table_from_eh_frame(elf);
	if (!frames)
		return;
	/* Its FDE starts one byte early, for unwinders that look up the return address minus
	 * one. */
	array_for (function, &frames->functions)
		if (function->end - function->start < MAX_THUNK &&
		    fde_table_find(frames, function->start, &fde) && fde.is_signal)
			add_synthetic(table, function->start + 1, function->end, "__restore_rt");
}
