/* Searches a pclntab. Every read is checked, since the file is untrusted. */
#include "base/leb128.h"
#include "symbol/go/layout.h"

enum { PCDATA_INLINED_CALL = 2, FUNCDATA_INLINE_TREE = 3 };
enum { FLAG_TOPFRAME = 1, FLAG_SPWRITE = 2 };

static uint64_t take_entry_field(const struct pclntab *table, struct cursor *c)
{
	return take_word(c, table->is_64 && table->version < GO_1_18);
}

/* The index has a start and a record's offset for each function, and then the last one's end. */
static struct cursor index_at(const struct pclntab *table, uint64_t index)
{
	struct cursor c = table->index;

	take_array(&c, index, table->is_64 && table->version < GO_1_18 ? 16 : 8);
	return c;
}

static uint64_t start_of(const struct pclntab *table, uint64_t index)
{
	struct cursor c = index_at(table, index);

	return table->text + take_entry_field(table, &c);
}

/* The cursor is after the record's fixed part. */
static void take_inline_tables(const struct pclntab *table, struct cursor c, uint32_t pcdata_count,
			       uint8_t funcdata_count, struct go_function *function)
{
	struct cursor pcdata = take_part(&c, (uint64_t)pcdata_count * sizeof(uint32_t));
	bool has_pointers = table->is_64 && table->version < GO_1_18;

	take_array(&pcdata, PCDATA_INLINED_CALL, sizeof(uint32_t));
	function->inlined_calls = take_u32(&pcdata);
	take_bytes(&c, has_pointers ? c.at % 8 : 0);
	take_array(&c, FUNCDATA_INLINE_TREE, has_pointers ? 8 : 4);
	function->tree = take_entry_field(table, &c);
	function->has_tree = function->inlined_calls && funcdata_count > FUNCDATA_INLINE_TREE &&
			     !c.failed &&
			     function->tree != (table->version < GO_1_18 ? 0 : UINT32_MAX);
}

bool pclntab_function_at(const struct pclntab *table, uint64_t index, struct go_function *function)
{
	struct cursor entry = index_at(table, index);

	*function = (struct go_function){ .start = table->text + take_entry_field(table, &entry) };
	struct cursor c = go_bytes_from(table->functions, take_entry_field(table, &entry));

	function->end = table->text + take_entry_field(table, &entry);
	take_entry_field(table, &c);
	function->name = take_u32(&c);
	take_array(&c, 2, sizeof(uint32_t)); /* args, deferreturn */
	function->frame_sizes = take_u32(&c);
	function->files = take_u32(&c);
	function->lines = take_u32(&c);
	if (table->version >= GO_1_16) {
		uint32_t pcdata_count = take_u32(&c);

		function->unit = take_u32(&c);
		take_bytes(&c, table->version >= GO_1_20 ? 5 : 1); /* startLine, funcID */
		function->flags = take_u8(&c);
		take_u8(&c);
		uint8_t funcdata_count = take_u8(&c);

		take_inline_tables(table, c, pcdata_count, funcdata_count, function);
	}
	return !c.failed && !entry.failed;
}

struct go_inlined_call pclntab_take_inlined_call(const struct pclntab *table, struct cursor *tree)
{
	struct go_inlined_call call;

	take_bytes(tree, table->version >= GO_1_20 ? 4 : 12);
	call.name = take_u32(tree);
	call.call_offset = take_u32(tree);
	take_bytes(tree, table->version >= GO_1_20 ? 4 : 0);
	return call;
}

/* C code that Go's own linker has placed is listed too, but with no frame sizes. */
static bool find_function(const struct pclntab *table, uint64_t address,
			  struct go_function *function)
{
	uint64_t next = 0;

	for (uint64_t end = table ? table->function_count : 0; next < end;) {
		uint64_t middle = next + (end - next) / 2;

		if (start_of(table, middle) <= address)
			next = middle + 1;
		else
			end = middle;
	}
	return next && pclntab_function_at(table, next - 1, function) &&
	       address - function->start < function->end - function->start && function->frame_sizes;
}

/* A program is pairs of steps, of the value and of the pc. Returns the value at this offset in the
 * function, or -1 if there is none. */
static int32_t run_program(const struct pclntab *table, uint32_t program, uint64_t offset)
{
	struct cursor c = go_bytes_from(table->programs, program);
	uint32_t value = -1;

	for (uint64_t end = 0; program;) {
		bool is_first = !c.at;
		uint32_t zigzag = take_uleb(&c);

		value += zigzag >> 1 ^ -(zigzag & 1);
		end += take_uleb(&c) * table->quantum;
		if (c.failed || (!zigzag && !is_first))
			break;
		if (offset < end)
			return value;
	}
	return -1;
}

static const char *string_at(struct cursor strings, uint32_t offset)
{
	return offset < strings.size && strings.data[offset] ? (const char *)strings.data + offset
							     : NULL;
}

static const char *file_at(const struct pclntab *table, const struct go_function *function,
			   uint64_t offset)
{
	int32_t number = run_program(table, function->files, offset);
	struct cursor c = table->units;

	take_array(&c, (uint64_t)function->unit + (uint32_t)number, sizeof(uint32_t));
	uint32_t name = take_u32(&c);

	return number < 0 || c.failed ? NULL : string_at(table->files, name);
}

bool pclntab_symbol(const struct pclntab *table, uint64_t address, struct symbol *symbol)
{
	struct go_function function;
	const char *name;

	if (!find_function(table, address, &function) ||
	    !(name = string_at(table->names, function.name)))
		return false;
	*symbol = (struct symbol){ .name = name,
				   .start = function.start,
				   .size = function.end - function.start };
	return true;
}

static bool find_inlined_call(const struct pclntab *table, const struct go_function *function,
			      uint64_t offset, struct go_inlined_call *call)
{
	int32_t index =
		function->has_tree ? run_program(table, function->inlined_calls, offset) : -1;
	struct cursor tree = go_bytes_from(
		cursor_over(table->trees.data, table->trees.size, table->functions.swap),
		table->funcdata_base + function->tree - table->trees_address);

	if (index < 0)
		return false;
	take_array(&tree, index, table->version >= GO_1_20 ? 16 : MAX_INLINED_CALL_SIZE);
	*call = pclntab_take_inlined_call(table, &tree);
	return !tree.failed;
}

size_t pclntab_source(const struct pclntab *table, uint64_t address, bool with_lines,
		      struct source_frame frames[SOURCE_MAX_FRAMES])
{
	struct go_function function;
	size_t count = 0;

	if (!find_function(table, address, &function))
		return 0;
	for (uint64_t offset = address - function.start;;) {
		struct go_inlined_call call = { 0 };
		bool is_inlined = count + 1 < SOURCE_MAX_FRAMES &&
				  find_inlined_call(table, &function, offset, &call);
		struct source_frame *frame = &frames[count++];

		*frame = (struct source_frame){
			.function = string_at(table->names, is_inlined ? call.name : function.name)
		};
		if (with_lines && (frame->file = file_at(table, &function, offset)))
			frame->line = MAX(run_program(table, function.lines, offset), 0);
		if (!is_inlined)
			return count;
		offset = call.call_offset;
	}
}

bool pclntab_frame(const struct pclntab *table, uint64_t address, struct go_frame *frame)
{
	struct go_function function;

	if (!find_function(table, address, &function))
		return false;
	int32_t size = run_program(table, function.frame_sizes, address - function.start);

	*frame = (struct go_frame){ .function = string_at(table->names, function.name) ?: "",
				    .size = size,
				    .is_root = function.flags & (FLAG_TOPFRAME | FLAG_SPWRITE) };
	return size >= 0;
}
