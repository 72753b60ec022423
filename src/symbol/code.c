#include "symbol/code.h"

#include "symbol/frame_table.h"
#include "symbol/locate.h"

/* The C libraries' _start routines are shorter than this. */
enum { MAX_START = 96 };

static void load_eh_frame(struct binary *binary)
{
	SCOPED_FOUND image;

	if (locate_image(binary, &image) == BINARY_FOUND)
		binary->eh_frame = fde_table_from_eh_frame(&image);
}

static void load_debug_frame(struct binary *binary)
{
	SCOPED_FOUND debug;

	if (locate_section(binary, ".debug_frame", &debug))
		binary->debug_frame = fde_table_from_debug_frame(&debug);
}

static bool rule_at_address(struct binary *binary, uint64_t address, struct frame_rule *rule)
{
	binary_need(binary, PART_EH_FRAME, load_eh_frame);
	if (frame_table_rule(binary->eh_frame, address, rule))
		return true;
	binary_need(binary, PART_DEBUG_FRAME, load_debug_frame);
	return frame_table_rule(binary->debug_frame, address, rule);
}

bool binary_frame_rule(struct binary *binary, uint64_t offset, struct frame_rule *rule)
{
	uint64_t address;

	return binary_translate(binary, offset, &address) && rule_at_address(binary, address, rule);
}

bool binary_read(struct binary *binary, uint64_t offset, uint64_t size, struct buffer *into)
{
	const struct elf_file *layout = binary_layout(binary);
	SCOPED_FOUND image = NOT_FOUND;

	if (!layout)
		return false;
	GUARD(&binary->lock);
	/* Most binaries have rules for all their code, and so never hold a descriptor. */
	if (binary->fd < 0 && locate_image(binary, &image) == BINARY_FOUND)
		binary->fd = move_fd(&image.fd);
	return elf_read_bytes(&(struct elf_file){ .fd = binary->fd, .size = layout->size }, offset,
			      size, into);
}

bool binary_starts_near(struct binary *binary, uint64_t offset)
{
	struct frame_rule rule;
	struct symbol symbol;
	uint64_t address;

	if (!binary_translate(binary, offset, &address) || !binary->layout.entry ||
	    address - binary->layout.entry >= MAX_START ||
	    rule_at_address(binary, binary->layout.entry, &rule))
		return false;
	/* Not in a function that merely follows it. */
	return !binary_symbol(binary, offset, &symbol) || strstr(symbol.name, "_start");
}
