/* Decodes the addresses of a split unit, which are indexes into its skeleton's tables. */
#include <dwarf.h>
#include <gelf.h>

#include "base/leb128.h"
#include "symbol/dwarf/split_file.h"

/* libdw has decompressed the section in place if it was a .zdebug one. */
static struct cursor section_of(Dwarf_Die *skeleton, const char *name, bool swap)
{
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu));
	size_t names;
	GElf_Shdr header;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return (struct cursor){ 0 };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *its_name = gelf_getshdr(section, &header)
					       ? elf_strptr(elf, names, header.sh_name)
					       : NULL;
		Elf_Data *data =
			its_name && ends_with(its_name, name) ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf)
			return cursor_over(data->d_buf, data->d_size, swap);
	}
	return (struct cursor){ 0 };
}

/* Reads an offset or an index as it is stored. libdw would look it up in a table that it lacks. */
static uint64_t raw_value(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	struct cursor c = unit->info;

	take_bytes(&c, attribute->valp - c.data);

	switch (attribute->form) {
	case DW_FORM_addrx1:
		return take_u8(&c);
	case DW_FORM_addrx2:
		return take_u16(&c);
	case DW_FORM_addrx4:
	case DW_FORM_data4:
		return take_u32(&c);
	case DW_FORM_sec_offset:
		return take_word(&c, unit->offset_size == 8);
	case DW_FORM_addrx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_rnglistx:
		return take_uleb(&c);
	default:
		return UINT64_MAX;
	}
}

static uint64_t skeleton_offset(Dwarf_Die *skeleton, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	return dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &offset) == 0 ? offset : 0;
}

void split_unit_link(struct split_unit *unit, Dwarf_Die *skeleton)
{
	bool swap = unit->info.swap;

	unit->address_size = unit->offset_size = 0;
	dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, NULL, NULL, &unit->address_size,
		      &unit->offset_size);
	if (dwarf_lowpc(skeleton, &unit->base_address) != 0)
		unit->base_address = 0;
	unit->addresses = section_of(skeleton, "debug_addr", swap);
	take_bytes(&unit->addresses, skeleton_offset(skeleton, DW_AT_addr_base)
					     ?: skeleton_offset(skeleton, DW_AT_GNU_addr_base));
	if (unit->version >= 5)
		return;
	unit->ranges = section_of(skeleton, "debug_ranges", swap);
	take_bytes(&unit->ranges, skeleton_offset(skeleton, DW_AT_GNU_ranges_base));
}

static uint64_t take_address(const struct split_unit *unit, struct cursor *c)
{
	return take_word(c, unit->address_size == 8);
}

/* Returns 0 for an index outside the table. */
static uint64_t address_at(const struct split_unit *unit, uint64_t index)
{
	struct cursor c = unit->addresses;

	take_array(&c, index, unit->address_size);
	return take_address(unit, &c);
}

struct range_sink {
	range_list *ranges;
	size_t item;
};

/* The linker leaves a discarded function at address 0. */
static void add_range(struct range_sink sink, uint64_t start, uint64_t end)
{
	if (start && start < end)
		ranges_add(sink.ranges, start, end, sink.item);
}

static void add_range_list(const struct split_unit *unit, struct cursor c, struct range_sink sink)
{
	const uint64_t selects_base = unit->address_size == 8 ? UINT64_MAX : UINT32_MAX;
	uint64_t base = unit->base_address;

	for (bool is_discarded = false;;) {
		uint64_t start = take_address(unit, &c), end = take_address(unit, &c);

		if (c.failed || (!start && !end))
			return;
		if (start == selects_base)
			is_discarded = !(base = end);
		else if (!is_discarded)
			add_range(sink, base + start, base + end);
	}
}

static void add_rnglist(const struct split_unit *unit, struct cursor c, struct range_sink sink)
{
	uint64_t base = unit->base_address, start, end;

	for (;;) {
		uint8_t kind = take_u8(&c);

		switch (kind) {
		case DW_RLE_base_addressx:
			base = address_at(unit, take_uleb(&c));
			continue;
		case DW_RLE_base_address:
			base = take_address(unit, &c);
			continue;
		case DW_RLE_startx_endx:
		case DW_RLE_startx_length:
			start = address_at(unit, take_uleb(&c));
			end = kind == DW_RLE_startx_endx ? address_at(unit, take_uleb(&c))
							 : start + take_uleb(&c);
			break;
		case DW_RLE_start_end:
		case DW_RLE_start_length:
			start = take_address(unit, &c);
			end = kind == DW_RLE_start_end ? take_address(unit, &c)
						       : start + take_uleb(&c);
			break;
		case DW_RLE_offset_pair:
			start = base + take_uleb(&c);
			end = base + take_uleb(&c);
			break;
		default:
			return;
		}
		/* A split unit has no relocations, so only a discarded function has a base of 0. */
		if (!c.failed && (base || kind != DW_RLE_offset_pair))
			add_range(sink, start, end);
	}
}

static struct cursor find_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	bool is_dwarf64 = unit->offset_size == 8;
	uint64_t offset = raw_value(unit, attribute);
	struct cursor list = unit->ranges;

	if (attribute->form == DW_FORM_rnglistx) {
		take_bytes(&list, is_dwarf64 ? 20 : 12); /* the header, before a table of offsets */
		struct cursor table = list;

		take_array(&table, offset, unit->offset_size);
		offset = take_word(&table, is_dwarf64);
		list.failed |= table.failed;
	}
	take_bytes(&list, offset);
	return list;
}

void split_unit_add_ranges(const struct split_unit *unit, Dwarf_Die *die, range_list *ranges,
			   size_t item)
{
	struct range_sink sink = { ranges, item };
	Dwarf_Attribute low, high;
	Dwarf_Word size;

	if (dwarf_attr(die, DW_AT_ranges, &low)) {
		(unit->version >= 5 ? add_rnglist : add_range_list)(unit, find_list(unit, &low),
								    sink);
	} else if (dwarf_attr(die, DW_AT_low_pc, &low) && dwarf_attr(die, DW_AT_high_pc, &high)) {
		uint64_t start = address_at(unit, raw_value(unit, &low));

		if (high.form == DW_FORM_addrx || high.form == DW_FORM_GNU_addr_index)
			add_range(sink, start, address_at(unit, raw_value(unit, &high)));
		else if (dwarf_formudata(&high, &size) == 0)
			add_range(sink, start, start + size);
	}
}
