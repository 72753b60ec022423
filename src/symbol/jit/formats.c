/* Parses perf-PID.map and jitdump files. */
#include "base/file.h"
#include "base/map.h"
#include "symbol/jit/code.h"
#include "symbol/scan.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_COUNTS_CYCLES = 1,
	JITDUMP_LOAD = 0,
	JITDUMP_MOVE = 1,
	JITDUMP_HEADER_SIZE = 40,
	JITDUMP_RECORD_HEADER_SIZE = 16,
	MAX_ENTRY = 64 * KIB, /* bytes read of each; the rest is machine code or an overlong name */
	WINDOW_SIZE = MIB,
};

/* A sliding read window, because a file may be gigabytes long, mostly machine code. */
struct file_window {
	int fd;
	uint64_t start;
	size_t size;
	bool has_end;
	uint8_t bytes[WINDOW_SIZE];
};

static struct file_window *window_new(int fd)
{
	struct file_window *window = fd < 0 ? NULL : calloc(1, sizeof *window);

	if (window)
		window->fd = fd;
	return window;
}

/* Returns MAX_ENTRY bytes from the offset, or fewer at the end. Offsets must not decrease. */
static struct cursor window_at(struct file_window *window, uint64_t offset, bool swap)
{
	if (!window->has_end && offset + MAX_ENTRY > window->start + window->size) {
		ssize_t got =
			TEMP_FAILURE_RETRY(pread(window->fd, window->bytes, WINDOW_SIZE, offset));

		window->start = offset;
		window->size = MAX(got, 0);
		window->has_end = got < WINDOW_SIZE;
	}
	size_t at = MIN(offset - window->start, window->size);
	return cursor_over(window->bytes + at, MIN(window->size - at, MAX_ENTRY), swap);
}

static bool add_map_line(struct jit_code *code, struct cursor line)
{
	struct symbol symbol = { .start = take_hex(&line) };

	symbol.size = take_hex(&line);
	if (line.failed)
		return true;
	symbol.name = arena_copy(&code->names, line.data + line.at, cursor_left(&line));
	return jit_code_add(code, symbol, 0);
}

void read_jit_map(struct jit_code *code, int fd)
{
	SCOPED_FREE struct file_window *window = window_new(fd);

	for (uint64_t at = 0; window;) {
		struct cursor c = window_at(window, at, false);

		/* A NUL means a hole in the file, which could be terabytes long. */
		if (!c.size || !c.data[0] || !add_map_line(code, take_line(&c)))
			return;
		at += c.at;
	}
}

struct jitdump {
	struct jit_code *code;
	bool swap, is_timed, has_seen_code;
	struct map names; /* by code_index */
};

/* Some runtimes put the time of day in the header. The first record's time replaces that. */
static void check_creation_time(struct jitdump *dump, uint64_t first_time)
{
	if (first_time - dump->code->created >= 60 * NS_PER_SECOND)
		dump->code->created = first_time;
	dump->has_seen_code = true;
}

static bool add_load(struct jitdump *dump, struct cursor *c, uint64_t time)
{
	struct symbol symbol = { .start = take_u64(c) };

	symbol.size = take_u64(c);
	union map_value *name = map_insert(&dump->names, take_u64(c));
	const char *text = take_string(c);
	if (c->failed || !name)
		return name;
	symbol.name = name->pointer = arena_strdup(&dump->code->names, text);
	return jit_code_add(dump->code, symbol, time);
}

static bool add_move(struct jitdump *dump, struct cursor *c, uint64_t time)
{
	take_u64(c); /* old_code_addr */
	struct symbol symbol = { .start = take_u64(c) };
	symbol.size = take_u64(c);
	symbol.name = map_pointer(&dump->names, take_u64(c));
	return c->failed || !symbol.name || jit_code_add(dump->code, symbol, time);
}

/* Returns the record's size, or 0 to stop. */
static size_t add_record(struct jitdump *dump, struct cursor c)
{
	uint32_t kind = take_u32(&c), size = take_u32(&c);
	uint64_t time = take_u64(&c);

	if (c.failed || size < JITDUMP_RECORD_HEADER_SIZE)
		return 0;
	/* Some runtimes leave other records without a time. */
	if (kind != JITDUMP_LOAD && kind != JITDUMP_MOVE)
		return size;
	if (!dump->has_seen_code)
		check_creation_time(dump, time);
	time = dump->is_timed ? time : 0;
	c.size = MIN(c.size, size);
	take_bytes(&c, 16); /* pid, tid, and vma, which runtimes set equal to code_addr */
	return (kind == JITDUMP_LOAD ? add_load : add_move)(dump, &c, time) ? size : 0;
}

void read_jitdump(struct jit_code *code, int fd)
{
	SCOPED_FREE struct file_window *window = window_new(fd);
	struct jitdump dump = { .code = code };

	if (!window)
		return;
	struct cursor c = window_at(window, 0, false);
	uint32_t magic = take_u32(&c);
	dump.swap = c.swap = magic == __builtin_bswap32(JITDUMP_MAGIC);
	take_u32(&c); /* version */
	uint64_t at = take_u32(&c);
	take_bytes(&c, 12); /* machine, padding, pid */
	code->created = take_u64(&c);
	dump.is_timed = !(take_u64(&c) & JITDUMP_COUNTS_CYCLES);
	if (c.failed || (magic != JITDUMP_MAGIC && !dump.swap) || at < JITDUMP_HEADER_SIZE)
		return;
	for (size_t size; (size = add_record(&dump, window_at(window, at, dump.swap)));)
		at += size;
	map_free(&dump.names);
}
