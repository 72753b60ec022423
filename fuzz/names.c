/* Fuzzes the text and binary formats that symbols come from. Each input is parsed as a JIT map, a
 * jitdump, kallsyms, a mangled name, and a page of an embedded symbol table. */
#include "input.h"
#include "symbol/embedded/embedded.h"
#include "symbol/itanium.h"
#include "symbol/jit/cfi_index.h"
#include "symbol/jit/code.h"
#include "symbol/jit/jit.h"
#include "symbol/kernel/kallsyms.h"
#include "unwind/cfi.h"
#include "unwind/unwind.h"

static void try_as_jit_file(int fd, void (*parse)(struct jit_code *code, int fd))
{
	struct jit_code code = { 0 };
	struct frame_rule rule;

	parse(&code, fd);
	jit_code_index(&code);
	array_for (function, &code.functions) {
		const struct jit_details *details = function->details;

		if (!jit_code_find(&code, function->symbol.start, function->time))
			abort();
		jit_code_line(&code, function, function->symbol.start + function->symbol.size / 2);
		if (details)
			cfi_rule_in_table(details->cfi.table, details->cfi.start, &rule);
	}
	jit_code_free(&code);
}

static bool index_code(void *index, const struct jitdump_code *code)
{
	uint64_t address = code->start;

	cfi_function_put(cfi_index_find(index, &address, code->time / 2));
	return cfi_index_add(index, code);
}

/* Reads in small parts, as live unwinding does. */
static void try_as_live_jitdump(int fd)
{
	struct jitdump_position position = { 0 };
	struct cfi_index index = { 0 };

	for (int part = 0; part < 4; part++)
		jitdump_read(&position, fd, 256 << 4 * part, index_code, &index);
	cfi_index_free(&index);
}

static void try_as_kallsyms(const uint8_t *data, size_t size)
{
	const struct buffer text = { .data = (uint8_t *)data, .size = size };
	struct symbol_table table = { 0 };
	struct symbol symbol;

	add_kallsyms(&table, &text, KALLSYMS_IMAGE);
	add_kallsyms(&table, &text, KALLSYMS_ALL_BUT_IMAGE);
	symbol_table_finish(&table);
	array_for (range, &table.ranges)
		symbol_table_find(&table, range->start, false, &symbol);
	symbol_table_free(&table);
}

static void try_as_mangled_name(const uint8_t *data, size_t size)
{
	SCOPED_BUFFER mangled = { 0 };
	SCOPED_BUFFER name = { 0 };

	put_text(&mangled, "_Z");
	put_bytes(&mangled, data, size);
	put_qualified_name(&name, buffer_string(&mangled));
}

/* Looks up what the page contains, which writes it to a new table that must be valid. */
static void try_as_page(const uint8_t *data, size_t size)
{
	struct reel_error err;
	struct symbol_cache *cache =
		symbol_cache_new(&(struct symbol_options){ .symfs = "/proc" }, &err);
	struct binaries *binaries = binaries_open(cache, NULL, 0, &err);
	struct jit_table *jits = jit_table_new(binaries, false, &err);
	SCOPED_BUFFER page = { 0 };
	struct symbol symbol;

	binaries_start_embedding(binaries, &err);
	binaries_read_embedded_page(binaries, cursor_over(data, size, false), &err);
	for (uint64_t address = 0; address < 8; address++)
		jit_symbol(jit_table_get(jits, 1, &err), address, address, &symbol);
	for (; binaries_take_embedded_page(binaries, &page); page.size = 0)
		if (!binaries_read_embedded_page(binaries, cursor_over(page.data, page.size, false),
						 &err))
			abort();
	jit_table_free(jits);
	binaries_free(binaries);
	symbol_cache_free(cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_INPUT input = input_of(data, size);

	try_as_jit_file(input.fd, read_jit_map);
	try_as_jit_file(input.fd, read_jitdump);
	try_as_live_jitdump(input.fd);
	try_as_kallsyms(data, size);
	try_as_mangled_name(data, size);
	try_as_page(data, size);
	return 0;
}
