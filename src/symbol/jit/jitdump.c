#include "symbol/jit/jitdump.h"

#include <elf.h>

#include "symbol/jit/window.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_FLAGS_ARCH_TIMESTAMP = 1,
	JITDUMP_HEADER_SIZE = 40,
	RECORD_PREFIX_SIZE = 16,
	MAX_LOAD = 64 * KIB, /* bytes read of each; the rest is machine code or an overlong name */
	EH_FRAME_HDR_VERSION = 1,
};

enum { JIT_CODE_LOAD, JIT_CODE_MOVE, JIT_CODE_DEBUG_INFO, JIT_CODE_UNWINDING_INFO = 4 };

struct jitdump_parser {
	struct jitdump_position *position;
	struct file_window *window;
	/* These records precede the load that they describe. */
	struct buffer debug_info, unwinding_info;
};

static struct cursor bytes_at(const struct jitdump_parser *p, uint64_t offset, size_t size)
{
	struct cursor c = window_at(p->window, offset, size);

	c.swap = p->position->swap;
	return c;
}

static bool read_header(const struct jitdump_parser *p)
{
	struct cursor c = window_at(p->window, 0, JITDUMP_HEADER_SIZE);
	struct jitdump_position header = { 0 };
	uint32_t magic = take_u32(&c);

	header.swap = c.swap = magic == __builtin_bswap32(JITDUMP_MAGIC);
	take_u32(&c); /* version */
	header.offset = take_u32(&c);
	header.machine = take_u32(&c);
	header.is_64 = header.machine != EM_386 && header.machine != EM_ARM;
	take_bytes(&c, 8); /* padding, pid */
	header.created = take_u64(&c);
	header.is_timed = !(take_u64(&c) & JITDUMP_FLAGS_ARCH_TIMESTAMP);
	if (c.failed || (magic != JITDUMP_MAGIC && !header.swap) ||
	    header.offset < JITDUMP_HEADER_SIZE)
		return false;
	*p->position = header;
	return true;
}

static void keep_record(struct buffer *kept, struct cursor body)
{
	kept->size = 0;
	put_bytes(kept, body.data + body.at, cursor_left(&body));
}

static struct cursor take_kept(const struct jitdump_parser *p, struct buffer *kept)
{
	struct cursor c = cursor_over(kept->data, kept->size, p->position->swap);

	kept->size = 0;
	return c;
}

static void add_descriptions(struct jitdump_parser *p, struct jitdump_code *code)
{
	struct cursor c = take_kept(p, &p->debug_info);
	uint64_t address = take_u64(&c);

	/* The record's size bounds the entries, and its padding is too short to pass for one. */
	take_u64(&c); /* nr_entry */
	if (!c.failed && address == code->start)
		code->lines = c;
	code->unwind = take_kept(p, &p->unwinding_info);
}

static bool decode_code(struct cursor c, uint32_t kind, struct jitdump_code *code)
{
	take_bytes(&c, 16); /* pid, tid, and vma, which runtimes set equal to code_addr */
	code->old_start = kind == JIT_CODE_MOVE ? take_u64(&c) : 0;
	code->start = take_u64(&c);
	code->size = take_u64(&c);
	code->index = take_u64(&c);
	code->name = kind == JIT_CODE_LOAD ? take_string(&c) : NULL;
	code->file_offset += c.at;
	return !c.failed;
}

/* Some runtimes put the time of day in the header. The first code's time replaces that; other
 * records may have none. */
static void check_creation_time(struct jitdump_position *position, uint64_t time)
{
	if (!position->has_seen_code && time - position->created >= 60 * NS_PER_SECOND)
		position->created = time;
	position->has_seen_code = true;
}

/* Returns the record's size, or 0 to stop. */
static size_t read_record(struct jitdump_parser *p, uint64_t at, jitdump_visitor *visit,
			  void *context)
{
	struct cursor c = bytes_at(p, at, RECORD_PREFIX_SIZE);
	uint32_t kind = take_u32(&c), size = take_u32(&c);
	uint64_t time = take_u64(&c);
	bool is_code = kind == JIT_CODE_LOAD || kind == JIT_CODE_MOVE;

	if (c.failed || size < RECORD_PREFIX_SIZE)
		return 0;
	if (!is_code && kind != JIT_CODE_DEBUG_INFO && kind != JIT_CODE_UNWINDING_INFO)
		return size;
	size_t wanted = MIN(size - RECORD_PREFIX_SIZE, is_code ? MAX_LOAD : WINDOW_SIZE);
	struct jitdump_code code = { .time = p->position->is_timed ? time : 0,
				     .file_offset = at + RECORD_PREFIX_SIZE,
				     .is_64 = p->position->is_64 };

	c = bytes_at(p, at + RECORD_PREFIX_SIZE, wanted);
	if (!is_code) {
		keep_record(kind == JIT_CODE_DEBUG_INFO ? &p->debug_info : &p->unwinding_info, c);
		return c.size == wanted ? size : 0;
	}
	if (!decode_code(c, kind, &code))
		return c.size == wanted ? size : 0;
	check_creation_time(p->position, time);
	if (code.name)
		add_descriptions(p, &code);
	return visit(context, &code) ? size : 0;
}

void jitdump_read(struct jitdump_position *position, int fd, uint64_t max_bytes,
		  jitdump_visitor *visit, void *context)
{
	SCOPED_FREE struct file_window *window = window_new(fd);
	struct jitdump_parser p = { .position = position, .window = window };

	if (!window || (!position->offset && !read_header(&p)))
		return;
	uint64_t first = position->offset;

	for (uint64_t at = first, size; position->offset - first < max_bytes &&
					(size = read_record(&p, at, visit, context));) {
		at += size;
		/* A description whose load is not there yet is read again with it. */
		if (!p.debug_info.size && !p.unwinding_info.size)
			position->offset = at;
	}
	buffer_free(&p.debug_info);
	buffer_free(&p.unwinding_info);
}

/* perf puts the tables after the code, at a multiple of 8, and pc-relative pointers count on
 * that. */
struct jit_cfi jitdump_cfi(const struct jitdump_code *code)
{
	struct cursor c = code->unwind;
	uint64_t size = take_u64(&c), header_size = take_u64(&c);

	take_u64(&c); /* mapped_size */
	if (c.failed || size <= header_size || size > cursor_left(&c))
		return (struct jit_cfi){ 0 };
	/* The specification has .eh_frame_hdr first, and perf and the runtimes have it last. No
	 * .eh_frame starts with an odd byte. */
	uint64_t skipped = c.data[c.at] == EH_FRAME_HDR_VERSION ? header_size : 0;
	struct fde_table *table = fde_table_from_memory(
		cursor_over(c.data + c.at + skipped, size - header_size, c.swap),
		code->start + align_up(code->size, 8) + skipped, code->is_64);

	if (!table || !table->functions.count) {
		fde_table_free(table);
		return (struct jit_cfi){ 0 };
	}
	/* A runtime that assumes another layout still describes this function. */
	uint64_t first = table->functions.items[0].start;
	bool is_misplaced =
		table->functions.count == 1 && table->functions.items[0].end - first >= code->size;

	return (struct jit_cfi){ .table = table, .start = is_misplaced ? first : code->start };
}
