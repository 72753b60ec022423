#include "symbol/dwarf/split_file.h"

#include <dwarf.h>
#include <sys/mman.h>

#include "symbol/elf/compressed.h"

/* libdw is shown the sections before SPLIT_RNGLISTS. */
enum split_section {
	SPLIT_INFO,
	SPLIT_ABBREV,
	SPLIT_STR_OFFSETS,
	SPLIT_STR,
	SPLIT_RNGLISTS,
	SPLIT_INDEX,
	SPLIT_SECTION_COUNT,
};

static const struct {
	const char *name;
	uint32_t column; /* its DW_SECT_ code in a package's index, or 0 if all units share it */
} split_sections[SPLIT_SECTION_COUNT] = {
	[SPLIT_INFO] = { ".debug_info.dwo", 1 },
	[SPLIT_ABBREV] = { ".debug_abbrev.dwo", 3 },
	[SPLIT_STR_OFFSETS] = { ".debug_str_offsets.dwo", 6 },
	[SPLIT_STR] = { ".debug_str.dwo" },
	[SPLIT_RNGLISTS] = { ".debug_rnglists.dwo", 8 },
	[SPLIT_INDEX] = { ".debug_cu_index" },
};

/* The start of the ELF file that libdw sees for one unit. Its sections lie further on. */
struct unit_headers {
	Elf64_Ehdr file;
	Elf64_Shdr null, names, sections[SPLIT_RNGLISTS];
	char name_bytes[96];
};

struct unit_slot {
	Elf *elf;
	Dwarf *dwarf;
	struct unit_headers headers;
};

struct package_index {
	uint32_t column_count, unit_count, bucket_count;
	const uint8_t *ids, *rows, *columns, *offsets, *sizes;
};

struct split_file {
	/* A slot for each unit, and then the sections. Only the slots in use take memory. */
	uint8_t *memory;
	size_t size, slot_count;
	ARRAY(struct unit_slot *) open_slots;
	bool swap;
	struct cursor sections[SPLIT_SECTION_COUNT];
	struct package_index index; /* zeroed for a .dwo */
};

void split_file_free(struct split_file *file)
{
	if (!file)
		return;
	array_for (slot, &file->open_slots) {
		dwarf_end((*slot)->dwarf);
		elf_end((*slot)->elf);
	}
	array_free(&file->open_slots);
	if (file->memory)
		munmap(file->memory, file->size);
	free(file);
}

DEFINE_SCOPED(split_file_cleanup, struct split_file, split_file_free)

/* With -fdebug-types-section, each type unit has a section of its own, before that of the code. */
static const struct elf_section *last_section_named(const struct elf_file *elf, const char *name)
{
	const struct elf_section *last = NULL;

	array_for (section, &elf->sections)
		if (elf_section_is(section, name))
			last = section;
	return last;
}

static uint64_t size_in_memory(const struct elf_file *elf, const struct elf_section *section)
{
	if (!section)
		return 0;
	if (section->flags & SHF_COMPRESSED || starts_with(section->name, ".zdebug_"))
		return uncompressed_size(elf, section);
	return section->size <= elf->size ? section->size : 0;
}

static bool read_section(const struct elf_file *elf, const struct elf_section *section,
			 uint8_t *into, size_t size)
{
	if (section->flags & SHF_COMPRESSED || starts_with(section->name, ".zdebug_"))
		return decompress_section(elf, section, into, size, false);
	return elf_pread(elf, section->offset, size, into);
}

/* GNU's version 2, for DWARF 4, is laid out like version 5. */
static bool read_index(struct cursor c, struct package_index *index)
{
	take_u32(&c); /* version */
	index->column_count = take_u32(&c);
	index->unit_count = take_u32(&c);
	index->bucket_count = take_u32(&c);
	uint64_t cells = (uint64_t)index->column_count * index->unit_count;

	index->ids = take_array(&c, index->bucket_count, sizeof(uint64_t));
	index->rows = take_array(&c, index->bucket_count, sizeof(uint32_t));
	index->columns = take_array(&c, index->column_count, sizeof(uint32_t));
	index->offsets = take_array(&c, cells, sizeof(uint32_t));
	index->sizes = take_array(&c, cells, sizeof(uint32_t));
	return !c.failed;
}

struct split_file *split_file_new(const struct elf_file *elf)
{
	enum { MIN_INDEX_BYTES_PER_UNIT = 20 };
	SCOPED(split_file_cleanup) struct split_file *file = calloc(1, sizeof *file);
	const struct elf_section *sections[SPLIT_SECTION_COUNT];
	uint64_t sizes[SPLIT_SECTION_COUNT];

	if (!file)
		return NULL;
	for (size_t i = 0; i < SPLIT_SECTION_COUNT; i++) {
		sections[i] = last_section_named(elf, split_sections[i].name);
		sizes[i] = size_in_memory(elf, sections[i]);
		file->size += align_up(sizes[i], 8);
	}
	file->swap = elf->swap;
	file->slot_count = 1 + sizes[SPLIT_INDEX] / MIN_INDEX_BYTES_PER_UNIT;
	size_t at = file->slot_count * sizeof(struct unit_slot);
	void *memory = mmap(NULL, file->size += at, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_NORESERVE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	file->memory = memory;
	for (size_t i = 0; i < SPLIT_SECTION_COUNT; at += align_up(sizes[i++], 8)) {
		file->sections[i] = cursor_over(file->memory + at, sizes[i], elf->swap);
		if (sizes[i] && !read_section(elf, sections[i], file->memory + at, sizes[i]))
			return NULL;
	}
	return sizes[SPLIT_INFO] && (!sizes[SPLIT_INDEX] ||
				     read_index(file->sections[SPLIT_INDEX], &file->index))
		       ? MOVE(file)
		       : NULL;
}

/* Returns the unit's row, counted from 1, or 0. The index is a hash table with open addressing. */
static uint32_t find_row(const struct split_file *file, uint64_t id)
{
	const struct package_index *index = &file->index;
	uint64_t mask = index->bucket_count - 1, at = id & mask, step = (id >> 32 & mask) | 1;

	for (uint32_t tries = 0; tries < index->bucket_count; tries++, at = (at + step) & mask) {
		uint32_t row = load_u32(index->rows + at * sizeof row, file->swap);

		if (!row || load_u64(index->ids + at * sizeof id, file->swap) == id)
			return row <= index->unit_count && row < file->slot_count ? row : 0;
	}
	return 0;
}

/* Returns a unit's part of a section. Row 0 stands for the whole of a .dwo. */
static struct cursor contribution(const struct split_file *file, uint32_t row,
				  enum split_section section)
{
	const struct package_index *index = &file->index;
	struct cursor whole = file->sections[section];

	if (!row || !split_sections[section].column)
		return whole;
	for (size_t i = 0; i < index->column_count; i++) {
		size_t cell = ((size_t)(row - 1) * index->column_count + i) * sizeof(uint32_t);

		if (load_u32(index->columns + i * sizeof(uint32_t), file->swap) !=
		    split_sections[section].column)
			continue;
		take_bytes(&whole, load_u32(index->offsets + cell, file->swap));
		return take_part(&whole, load_u32(index->sizes + cell, file->swap));
	}
	return (struct cursor){ 0 };
}

static void describe_section(Elf64_Shdr *header, uint32_t name, uint32_t type, uint64_t offset,
			     uint64_t size, bool swap)
{
	store_u32(&header->sh_name, name, swap);
	store_u32(&header->sh_type, type, swap);
	store_u64(&header->sh_offset, offset, swap);
	store_u64(&header->sh_size, size, swap);
}

static void fill_headers(const struct split_file *file, uint32_t row, struct unit_headers *headers)
{
	bool swap = file->swap;
	char *name = headers->name_bytes + 1;

	memcpy(headers->file.e_ident, ELFMAG, SELFMAG);
	headers->file.e_ident[EI_CLASS] = ELFCLASS64;
	headers->file.e_ident[EI_DATA] =
		swap == (BYTE_ORDER == BIG_ENDIAN) ? ELFDATA2LSB : ELFDATA2MSB;
	headers->file.e_ident[EI_VERSION] = EV_CURRENT;
	store_u64(&headers->file.e_shoff, offsetof(struct unit_headers, null), swap);
	store_u16(&headers->file.e_shentsize, sizeof(Elf64_Shdr), swap);
	store_u16(&headers->file.e_shnum, 2 + ARRAY_SIZE(headers->sections), swap);
	store_u16(&headers->file.e_shstrndx, 1, swap);
	describe_section(&headers->names, 0, SHT_STRTAB, offsetof(struct unit_headers, name_bytes),
			 sizeof headers->name_bytes, swap);
	for (size_t i = 0; i < ARRAY_SIZE(headers->sections); i++) {
		struct cursor part = contribution(file, row, i);

		describe_section(&headers->sections[i], name - headers->name_bytes, SHT_PROGBITS,
				 part.size ? part.data - (uint8_t *)headers : 0, part.size, swap);
		name = stpcpy(name, split_sections[i].name) + 1;
	}
	assert(name <= headers->name_bytes + sizeof headers->name_bytes);
}

static Dwarf *open_row(struct split_file *file, uint32_t row)
{
	struct unit_slot *slot = (struct unit_slot *)file->memory + row;
	char *image = (char *)&slot->headers;

	if (slot->elf || !array_reserve(&file->open_slots, file->open_slots.count + 1))
		return slot->dwarf;
	fill_headers(file, row, &slot->headers);
	if (!(slot->elf = elf_memory(image, (char *)file->memory + file->size - image)))
		return NULL;
	file->open_slots.items[file->open_slots.count++] = slot;
	return slot->dwarf = dwarf_begin_elf(slot->elf, DWARF_C_READ, NULL);
}

/* Before DWARF 5 the id is an attribute. Returns 0 if there is none. */
static uint64_t dwo_id(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	uint64_t id = 0;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_GNU_dwo_id, &attribute), &id) != 0)
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

bool split_file_find(struct split_file *file, Dwarf_Die *skeleton, struct split_unit *unit)
{
	uint64_t id = dwo_id(skeleton);
	uint32_t row = file ? find_row(file, id) : 0;
	Dwarf *dwarf = file && (row || !file->index.ids) ? open_row(file, row) : NULL;

	for (Dwarf_CU *cu = NULL; dwarf && dwarf_get_units(dwarf, cu, &cu, &unit->version, NULL,
							   &unit->die, NULL) == 0;) {
		if (!unit->die.addr || dwo_id(&unit->die) != id)
			continue;
		unit->ranges = contribution(file, row, SPLIT_RNGLISTS);
		unit->info = contribution(file, row, SPLIT_INFO);
		split_unit_link(unit, skeleton);
		return true;
	}
	return false;
}
