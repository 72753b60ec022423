/* Reads the headers of an untrusted ELF file of any class and byte order. The file is never mapped,
 * so truncating it cannot raise SIGBUS. */
#pragma once

#include <elf.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/build_id.h"
#include "symbol/identity.h"

struct elf_segment {
	uint32_t type, flags;
	uint64_t offset, address, size, alignment; /* size is p_filesz */
};

struct elf_section {
	const char *name;
	uint32_t type, link;
	uint64_t flags, address, offset, size, alignment, entry_size;
};

struct elf_file {
	int fd; /* borrowed */
	uint64_t size;
	struct file_stamp stamp;    /* when it was opened */
	bool is_immutable;	    /* it is a store entry, whose mtime changes at each use */
	struct build_id content_id; /* if the file was found by one */
	bool is_64, swap;
	uint16_t type, machine;
	uint64_t entry;
	ARRAY(struct elf_segment) segments;
	ARRAY(struct elf_section) sections; /* empty until elf_read_sections */
	struct buffer section_names;
	uint64_t sections_offset;
	uint32_t section_count, names_section;
};

#define SCOPED_ELF SCOPED(elf_free) struct elf_file

/* Reads the header and the segments. Free the result even after a failure. */
bool elf_read(struct elf_file *elf, int fd);
bool elf_read_sections(struct elf_file *elf);
void elf_free_sections(struct elf_file *elf);
void elf_free(struct elf_file *elf);
/* Whether the file has been written to or truncated since elf_read(). */
bool elf_has_changed(const struct elf_file *elf);

/* Reads exactly these bytes of the file. */
bool elf_pread(const struct elf_file *elf, uint64_t offset, uint64_t size, uint8_t *into);
/* Replaces the buffer's contents with these bytes of the file. A NUL follows them. */
bool elf_read_bytes(const struct elf_file *elf, uint64_t offset, uint64_t size,
		    struct buffer *into);
/* Whether the section has this name and has contents in the file. */
bool elf_section_is(const struct elf_section *section, const char *name);
/* Each returns the first matching section, or NULL. */
const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name);
const struct elf_section *elf_section_of_type(const struct elf_file *elf, uint32_t type);

bool elf_build_id(struct elf_file *elf, struct build_id *id);
/* Searches a sequence of ELF notes. */
bool build_id_in_notes(struct cursor notes, uint64_t alignment, struct build_id *id);

static inline struct cursor elf_cursor(const struct elf_file *elf, const struct buffer *bytes)
{
	return cursor_over(bytes->data, bytes->size, elf->swap);
}

/* Takes an address, offset or size, whose width depends on the ELF class. */
static inline uint64_t take_word(struct cursor *c, bool is_64)
{
	return is_64 ? take_u64(c) : take_u32(c);
}
