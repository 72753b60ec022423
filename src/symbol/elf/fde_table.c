#include "symbol/elf/fde_table.h"

#include <dwarf.h>

#include "base/leb128.h"
#include "symbol/elf/compressed.h"
#include "symbol/elf/initial_length.h"

static uint64_t take_eh_value(struct cursor *c, uint8_t encoding, bool is_64)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return take_word(c, is_64);
	case DW_EH_PE_uleb128:
		return take_uleb(c);
	case DW_EH_PE_sleb128:
		return take_sleb(c);
	case DW_EH_PE_udata2:
		return take_u16(c);
	case DW_EH_PE_sdata2:
		return (int16_t)take_u16(c);
	case DW_EH_PE_udata4:
		return take_u32(c);
	case DW_EH_PE_sdata4:
		return (int32_t)take_u32(c);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return take_u64(c);
	default:
		c->failed = true;
		return 0;
	}
}

uint64_t take_eh_pointer(const struct fde_table *table, struct cursor *c, uint8_t encoding)
{
	uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? table->address + c->at : 0;
	uint64_t pointer = base + take_eh_value(c, encoding, table->is_64);

	/* No compiler for the supported architectures uses another base for code pointers. */
	c->failed |= (encoding & 0xf0) > DW_EH_PE_pcrel;
	return table->is_64 ? pointer : (uint32_t)pointer;
}

/* The header that CIEs and FDEs have in common. */
struct cfi_header {
	struct cursor body; /* over the table's bytes, up to the entry's end */
	bool is_cie;
	uint64_t cie_offset;
};

static ALWAYS_INLINE bool read_header(const struct fde_table *table, uint64_t at,
				      struct cfi_header *head)
{
	struct cursor c = cursor_over(table->bytes.data, table->bytes.size, table->bytes.swap);
	bool is_long;

	take_bytes(&c, at);
	uint64_t length = take_initial_length(&c, &is_long);

	if (c.failed || length > cursor_left(&c))
		return false;
	c.size = c.at + length;

	uint64_t id_at = c.at, id = take_word(&c, is_long && table->is_debug_frame);
	head->body = c;
	head->is_cie = id == (!table->is_debug_frame ? 0 : is_long ? UINT64_MAX : UINT32_MAX);
	head->cie_offset = table->is_debug_frame ? id : id_at - id;
	return true;
}

static void read_augmentation(struct fde *entry, const char *augmentation, struct cursor data)
{
	for (; *augmentation; augmentation++) {
		if (*augmentation == 'R')
			entry->pointer_encoding = take_u8(&data);
		else if (*augmentation == 'S')
			entry->is_signal = true;
		else if (*augmentation == 'L') /* the LSDA pointer's encoding */
			take_u8(&data);
		else if (*augmentation == 'P') /* the personality routine */
			take_eh_value(&data, take_u8(&data), entry->table->is_64);
	}
}

static bool read_cie(const struct fde_table *table, uint64_t at, struct fde *entry)
{
	struct cfi_header head;

	if (!read_header(table, at, &head) || !head.is_cie)
		return false;
	struct cursor c = head.body;
	uint8_t version = take_u8(&c);
	const char *augmentation = take_string(&c);

	*entry = (struct fde){ .table = table, .has_augmentation_data = augmentation[0] == 'z' };
	take_bytes(&c, version >= 4 ? 2 : 0); /* address_size, segment_selector_size */
	entry->code_alignment = take_uleb(&c);
	entry->data_alignment = take_sleb(&c);
	entry->return_register = version == 1 ? take_u8(&c) : take_uleb(&c);
	read_augmentation(entry, augmentation,
			  take_part(&c, entry->has_augmentation_data ? take_uleb(&c) : 0));
	entry->initial_instructions = c;
	return !c.failed;
}

static bool find_cie(const struct fde_table *table, uint64_t at, struct fde *entry)
{
	for (size_t i = 0; i < table->cie_count; i++)
		if (table->cies[i].offset == at) {
			*entry = table->cies[i].fields;
			return true;
		}
	return false;
}

static bool add_cie(struct fde_table *table, uint64_t at, struct fde *entry)
{
	if (!read_cie(table, at, entry))
		return false;
	if (table->cie_count < ARRAY_SIZE(table->cies))
		table->cies[table->cie_count++] = (struct parsed_cie){ at, *entry };
	return true;
}

/* The caller has already filled in the CIE's fields. */
static ALWAYS_INLINE bool read_fde(struct cursor c, struct fde *entry)
{
	entry->start = take_eh_pointer(entry->table, &c, entry->pointer_encoding);
	entry->end = entry->start + take_eh_value(&c, entry->pointer_encoding, entry->table->is_64);
	take_bytes(&c, entry->has_augmentation_data ? take_uleb(&c) : 0);
	entry->instructions = c;
	return !c.failed;
}

/* .eh_frame_hdr is such an index, but static programs and .debug_frame do not have one. */
static bool index_fdes(struct fde_table *table)
{
	uint64_t cie_offset = UINT64_MAX;
	struct fde entry;
	struct cfi_header head;
	bool has_cie = false;

	for (uint64_t at = 0; read_header(table, at, &head); at = head.body.size) {
		if (head.is_cie || head.body.failed)
			continue;
		if (head.cie_offset != cie_offset) {
			cie_offset = head.cie_offset;
			has_cie = find_cie(table, cie_offset, &entry) ||
				  add_cie(table, cie_offset, &entry);
		}
		/* A function that the linker discarded is left at address 0. */
		if (has_cie && read_fde(head.body, &entry) && entry.start &&
		    !ranges_add(&table->functions, entry.start, entry.end, at))
			return false;
	}
	ranges_sort(&table->functions);
	ranges_index(&table->functions);
	return true;
}

static struct fde_table *table_of(const struct elf_file *elf, const struct elf_section *section,
				  bool is_debug_frame)
{
	SCOPED(fde_table_cleanup) struct fde_table *table = malloc(sizeof *table);

	if (!table)
		return NULL;
	*table = (struct fde_table){ .bytes.swap = elf->swap,
				     .address = section->address,
				     .is_64 = elf->is_64,
				     .is_debug_frame = is_debug_frame };
	return elf_read_section(elf, section, &table->bytes) && index_fdes(table) ? MOVE(table)
										  : NULL;
}

/* In a file with no section headers, .eh_frame_hdr says where .eh_frame starts. */
static bool find_by_segments(const struct elf_file *elf, struct elf_section *section)
{
	SCOPED_BUFFER header = { 0 };

	*section = (struct elf_section){ .name = "" };
	array_for (segment, &elf->segments) {
		if (segment->type != PT_GNU_EH_FRAME ||
		    !elf_read_bytes(elf, segment->offset, MIN(segment->size, 12), &header))
			continue;
		struct fde_table base = { .address = segment->address, .is_64 = elf->is_64 };
		struct cursor c = elf_cursor(elf, &header);
		const uint8_t *encodings = take_bytes(&c, 4);

		section->address = encodings ? take_eh_pointer(&base, &c, encodings[1]) : 0;
	}
	array_for (segment, &elf->segments) {
		uint64_t distance = section->address - segment->address;

		if (section->address && segment->type == PT_LOAD && distance < segment->size) {
			section->offset = segment->offset + distance;
			section->size = segment->size - distance;
		}
	}
	return section->size;
}

struct fde_table *fde_table_from_eh_frame(const struct elf_file *elf)
{
	const struct elf_section *section = elf_section_named(elf, ".eh_frame");
	struct elf_section found;

	if (section)
		return table_of(elf, section, false);
	return find_by_segments(elf, &found) ? table_of(elf, &found, false) : NULL;
}

struct fde_table *fde_table_from_debug_frame(const struct elf_file *elf)
{
	const struct elf_section *section = elf_section_named(elf, ".debug_frame");

	return section ? table_of(elf, section, true) : NULL;
}

struct fde_table *fde_table_from_memory(struct cursor bytes, uint64_t address, bool is_64)
{
	SCOPED(fde_table_cleanup) struct fde_table *table = malloc(sizeof *table);

	if (!table)
		return NULL;
	*table = (struct fde_table){ .bytes.swap = bytes.swap, .address = address, .is_64 = is_64 };
	put_bytes(&table->bytes, bytes.data, bytes.size);
	return !table->bytes.failed && index_fdes(table) ? MOVE(table) : NULL;
}

void fde_table_free(struct fde_table *table)
{
	if (!table)
		return;
	buffer_free(&table->bytes);
	ranges_free(&table->functions);
	free(table);
}

bool fde_table_find(const struct fde_table *table, uint64_t address, struct fde *fde)
{
	const struct range *function = table ? ranges_find(&table->functions, address) : NULL;
	struct cfi_header head;

	return function && read_header(table, function->item, &head) &&
	       (find_cie(table, head.cie_offset, fde) || read_cie(table, head.cie_offset, fde)) &&
	       read_fde(head.body, fde);
}

const struct range *fde_table_prefetch(const struct fde_table *table, uint64_t address,
				       enum prefetch_step step)
{
	const struct range *function = ranges_prefetch(&table->functions, address, step);

	if (function) {
		__builtin_prefetch(table->bytes.data + function->item);
		__builtin_prefetch(table->bytes.data + MIN(function->item + 64, table->bytes.size));
	}
	return function;
}
