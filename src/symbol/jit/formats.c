/* Fills a jit_code from a perf-PID.map or a jitdump. */
#include "base/map.h"
#include "symbol/jit/code.h"
#include "symbol/jit/window.h"
#include "symbol/scan.h"

enum {
	MAX_MAP_LINE = 64 * KIB,
	/* perf once misplaced lines by the size of the headers in the ELF files that it makes. V8,
	 * LLVM and others make up for that by adding one or two of these to each address. */
	ELF_HEADER_SIZE = 0x40,
	MAX_LINE_BIAS = 2 * ELF_HEADER_SIZE,
};

static bool add_map_line(struct jit_code *code, struct cursor line)
{
	struct symbol symbol = { .start = take_hex(&line) };

	symbol.size = take_hex(&line);
	if (line.failed)
		return true;
	symbol.name = arena_copy(&code->storage, line.data + line.at, cursor_left(&line));
	return jit_code_add(code, (struct jit_function){ .symbol = symbol });
}

void read_jit_map(struct jit_code *code, int fd)
{
	SCOPED_FREE struct file_window *window = window_new(fd);

	code->end.offset = code->older ? code->older->end.offset : 0;
	for (uint64_t at = code->end.offset; window;) {
		struct cursor c = window_at(window, at, MAX_MAP_LINE);

		/* A NUL means a hole in the file, which could be terabytes long. */
		if (!c.size || !c.data[0] || !add_map_line(code, take_line(&c)))
			return;
		at += c.at;
		/* A line with no end may be half written, so the next stretch has it again. */
		if (c.data[c.at - 1] == '\n')
			code->end.offset = at;
	}
}

struct dump_loader {
	struct jit_code *code;
	struct map by_index; /* positions in code->functions */
	ARRAY(struct jit_line) lines;
};

static int compare_lines(const void *left, const void *right)
{
	const struct jit_line *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->line, b->line);
}

/* Most functions have a line within their first bytes, so the lowest offset shows the bias. */
static void note_line_offset(struct jit_code *code, uint32_t offset)
{
	uint32_t bias = MIN(offset / ELF_HEADER_SIZE * ELF_HEADER_SIZE, MAX_LINE_BIAS);

	code->line_bias = code->has_lines ? MIN(code->line_bias, bias) : bias;
	code->has_lines = true;
}

static bool collect_lines(struct dump_loader *loader, const struct jitdump_code *load)
{
	struct cursor c = load->lines;
	const char *file = NULL;
	bool is_sorted = true;
	uint64_t last = 0;

	loader->lines.count = 0;
	while (cursor_left(&c)) {
		uint64_t offset = take_u64(&c) - load->start;
		uint32_t line = take_u32(&c);

		take_u32(&c); /* discriminator */
		const char *name = take_string(&c);

		if (c.failed)
			break;
		/* This name means "the same file as before". */
		if (strcmp(name, "\xff") != 0 && (!file || strcmp(name, file) != 0) &&
		    !(file = intern_string(&loader->code->files, name)))
			return false;
		if (offset > UINT32_MAX)
			continue;
		if (!array_push(&loader->lines,
				(struct jit_line){ .file = file, .offset = offset, .line = line }))
			return false;
		note_line_offset(loader->code, offset);
		is_sorted &= offset >= last;
		last = offset;
	}
	if (!is_sorted)
		array_sort(&loader->lines, compare_lines);
	return true;
}

static bool add_details(struct dump_loader *loader, const struct jitdump_code *load,
			struct jit_function *function)
{
	struct jit_code *code = loader->code;

	if (!collect_lines(loader, load))
		return false;
	struct jit_cfi cfi = jitdump_cfi(load);
	size_t count = loader->lines.count;

	if (!cfi.table && !count)
		return true;
	if (cfi.table && !array_push(&code->tables, cfi.table)) {
		fde_table_free(cfi.table);
		return false;
	}
	struct jit_details *details =
		arena_alloc(&code->storage, sizeof *details + count * sizeof *details->lines);

	if (!details)
		return false;
	details->cfi = cfi;
	array_for (line, &loader->lines)
		details->lines[details->line_count++] = *line;
	function->details = details;
	return true;
}

static const struct jit_function *moved_function(const struct dump_loader *loader,
						 const struct jitdump_code *move)
{
	const union map_value *position = map_find(&loader->by_index, move->index);

	return position ? &loader->code->functions.items[position->number]
			: jit_code_find(loader->code->older, move->old_start, UINT64_MAX);
}

static bool add_code(void *context, const struct jitdump_code *record)
{
	struct dump_loader *loader = context;
	struct jit_code *code = loader->code;
	struct jit_function function = { .symbol = { .start = record->start, .size = record->size },
					 .time = record->time,
					 .file_offset = record->file_offset };
	size_t position = code->functions.count;

	if (record->name) {
		function.symbol.name = arena_strdup(&code->storage, record->name);
		if (!add_details(loader, record, &function))
			return false;
	} else {
		const struct jit_function *moved = moved_function(loader, record);

		if (!moved)
			return true;
		function.symbol.name = moved->symbol.name;
		function.file_offset = moved->file_offset;
		function.details = moved->details;
	}
	if (!jit_code_add(code, function))
		return false;
	if (code->functions.count == position)
		return true;
	union map_value *entry = map_insert(&loader->by_index, record->index);

	if (entry)
		entry->number = position;
	return entry;
}

void read_jitdump(struct jit_code *code, int fd)
{
	struct dump_loader loader = { .code = code };

	if (code->older) {
		code->end = code->older->end;
		code->line_bias = code->older->line_bias;
		code->has_lines = code->older->has_lines;
	}
	jitdump_read(&code->end, fd, UINT64_MAX, add_code, &loader);
	map_free(&loader.by_index);
	array_free(&loader.lines);
}
