#include "symbol/elf/elf_file.h"

#include "base/file.h"
#include "base/system.h"

enum { MAX_NOTES = 64 * KIB };

static bool is_in_file(const struct elf_file *elf, uint64_t offset, uint64_t size)
{
	return offset <= elf->size && size <= elf->size - offset;
}

bool elf_pread(const struct elf_file *elf, uint64_t offset, uint64_t size, uint8_t *into)
{
	if (!is_in_file(elf, offset, size))
		return false;
	prefault(into, size);
	return pread_all(elf->fd, into, size, offset);
}

bool elf_read_bytes(const struct elf_file *elf, uint64_t offset, uint64_t size, struct buffer *into)
{
	into->size = 0;
	if (!is_in_file(elf, offset, size) || !buffer_room(into, size) ||
	    !elf_pread(elf, offset, size, into->data))
		return false;
	into->size = size;
	into->data[size] = 0;
	return true;
}

bool elf_has_changed(const struct elf_file *elf)
{
	struct file_stamp now;

	file_stamp_of_fd(elf->fd, &now);
	return elf->is_immutable ? now.size != elf->size : !file_stamp_equal(&now, &elf->stamp);
}

static struct elf_segment take_segment(struct cursor *c, bool is_64)
{
	struct elf_segment segment = { .type = take_u32(c) };

	if (is_64)
		segment.flags = take_u32(c);
	segment.offset = take_word(c, is_64);
	segment.address = take_word(c, is_64);
	take_word(c, is_64); /* physical address */
	segment.size = take_word(c, is_64);
	take_word(c, is_64); /* size in memory */
	if (!is_64)
		segment.flags = take_u32(c);
	segment.alignment = take_word(c, is_64);
	return segment;
}

static bool read_segments(struct elf_file *elf, uint64_t offset, size_t count)
{
	size_t entry_size = elf->is_64 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
	SCOPED_BUFFER table = { 0 };

	if (!elf_read_bytes(elf, offset, count * entry_size, &table))
		return false;
	for (struct cursor c = elf_cursor(elf, &table); cursor_left(&c);)
		if (!array_push(&elf->segments, take_segment(&c, elf->is_64)))
			return false;
	return true;
}

bool elf_read(struct elf_file *elf, int fd)
{
	SCOPED_BUFFER header = { 0 };

	*elf = (struct elf_file){ .fd = fd };
	file_stamp_of_fd(fd, &elf->stamp);
	elf->size = elf->stamp.size;
	if (!elf_read_bytes(elf, 0, sizeof(Elf64_Ehdr), &header) ||
	    memcmp(header.data, ELFMAG, SELFMAG) != 0)
		return false;
	elf->is_64 = header.data[EI_CLASS] == ELFCLASS64;
	elf->swap = (header.data[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);

	struct cursor c = elf_cursor(elf, &header);
	take_bytes(&c, EI_NIDENT);
	elf->type = take_u16(&c);
	elf->machine = take_u16(&c);
	take_u32(&c); /* version */
	elf->entry = take_word(&c, elf->is_64);
	uint64_t segments_offset = take_word(&c, elf->is_64);
	elf->sections_offset = take_word(&c, elf->is_64);
	take_bytes(&c, 8); /* e_flags, e_ehsize, e_phentsize */
	size_t segment_count = take_u16(&c);
	take_u16(&c); /* e_shentsize */
	elf->section_count = take_u16(&c);
	elf->names_section = take_u16(&c);
	return read_segments(elf, segments_offset, segment_count);
}

static struct elf_section take_section(struct cursor *c, bool is_64, const struct buffer *names)
{
	uint32_t name = take_u32(c);
	struct elf_section section = { .name = name < names->size ? (char *)names->data + name
								  : "" };

	section.type = take_u32(c);
	section.flags = take_word(c, is_64);
	section.address = take_word(c, is_64);
	section.offset = take_word(c, is_64);
	section.size = take_word(c, is_64);
	section.link = take_u32(c);
	take_u32(c); /* info */
	section.alignment = take_word(c, is_64);
	section.entry_size = take_word(c, is_64);
	return section;
}

bool elf_read_sections(struct elf_file *elf)
{
	size_t entry_size = elf->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
	SCOPED_BUFFER table = { 0 };

	if (elf->sections.count)
		return true;
	if (!elf->sections_offset || !elf_read_bytes(elf, elf->sections_offset, entry_size, &table))
		return false;

	/* Section 0 holds the numbers that are too large for the header. */
	struct cursor c = elf_cursor(elf, &table);
	struct elf_section zero = take_section(&c, elf->is_64, &elf->section_names);
	uint32_t count = elf->section_count ? elf->section_count : zero.size;
	if (elf->names_section == SHN_XINDEX)
		elf->names_section = zero.link;
	if (!elf_read_bytes(elf, elf->sections_offset, count * entry_size, &table))
		return false;

	c = elf_cursor(elf, &table);
	take_array(&c, elf->names_section, entry_size);
	struct elf_section names = take_section(&c, elf->is_64, &elf->section_names);
	if (c.failed || !elf_read_bytes(elf, names.offset, names.size, &elf->section_names) ||
	    !array_reserve(&elf->sections, count))
		return false;
	for (c = elf_cursor(elf, &table); elf->sections.count < count; elf->sections.count++)
		elf->sections.items[elf->sections.count] =
			take_section(&c, elf->is_64, &elf->section_names);
	return true;
}

void elf_free_sections(struct elf_file *elf)
{
	array_free(&elf->sections);
	buffer_free(&elf->section_names);
}

void elf_free(struct elf_file *elf)
{
	array_free(&elf->segments);
	elf_free_sections(elf);
}

bool elf_section_is(const struct elf_section *section, const char *name)
{
	/* Older tools rename a debug section when they compress it. */
	size_t skipped = starts_with(section->name, ".zdebug_");

	return section->type != SHT_NOBITS && section->size && section->name[0] == name[0] &&
	       strcmp(section->name + 1 + skipped, name + 1) == 0;
}

const struct elf_section *elf_section_named(const struct elf_file *elf, const char *name)
{
	array_for (section, &elf->sections)
		if (elf_section_is(section, name))
			return section;
	return NULL;
}

const struct elf_section *elf_section_of_type(const struct elf_file *elf, uint32_t type)
{
	array_for (section, &elf->sections)
		if (section->type == type && section->size)
			return section;
	return NULL;
}

static void skip_padding(struct cursor *c, uint64_t alignment)
{
	c->at = MIN(align_up(c->at, alignment == 8 ? 8 : 4), c->size);
}

bool build_id_in_notes(struct cursor notes, uint64_t alignment, struct build_id *id)
{
	*id = (struct build_id){ 0 };
	for (;;) {
		uint32_t owner_size = take_u32(&notes);
		uint32_t size = take_u32(&notes);
		uint32_t type = take_u32(&notes);
		const uint8_t *owner = take_bytes(&notes, owner_size);

		skip_padding(&notes, alignment);
		const uint8_t *bytes = take_bytes(&notes, size);
		skip_padding(&notes, alignment);
		if (!owner || !bytes)
			return false;
		if (type == NT_GNU_BUILD_ID && size && owner_size == sizeof ELF_NOTE_GNU &&
		    memcmp(owner, ELF_NOTE_GNU, owner_size) == 0) {
			/* perf.data stores only the first 20 bytes of a longer id. */
			id->size = MIN(size, sizeof id->bytes);
			memcpy(id->bytes, bytes, id->size);
			return true;
		}
	}
}

static bool build_id_at(const struct elf_file *elf, uint64_t offset, uint64_t size,
			uint64_t alignment, struct build_id *id)
{
	SCOPED_BUFFER notes = { 0 };

	return elf_read_bytes(elf, offset, MIN(size, MAX_NOTES), &notes) &&
	       build_id_in_notes(elf_cursor(elf, &notes), alignment, id);
}

bool elf_build_id(struct elf_file *elf, struct build_id *id)
{
	*id = (struct build_id){ 0 };
	array_for (segment, &elf->segments)
		if (segment->type == PT_NOTE &&
		    build_id_at(elf, segment->offset, segment->size, segment->alignment, id))
			return true;
	/* A module has no segments, and a debug file's may be stale, so try the sections too. */
	elf_read_sections(elf);
	array_for (section, &elf->sections)
		if (section->type == SHT_NOTE &&
		    build_id_at(elf, section->offset, section->size, section->alignment, id))
			return true;
	return false;
}
