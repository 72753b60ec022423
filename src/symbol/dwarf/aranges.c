#include "symbol/dwarf/aranges.h"

#include "symbol/elf/compressed.h"
#include "symbol/elf/initial_length.h"

struct arange_set {
	uint64_t unit;
	bool is_64;
	struct cursor tuples; /* an address and a length each */
};

/* Moves past a set even if it is of an unknown kind. */
static bool take_set(struct cursor *section, struct arange_set *set)
{
	size_t start = section->at;
	bool is_long;
	uint64_t length = take_initial_length(section, &is_long);
	size_t length_size = section->at - start;
	struct cursor c = take_part(section, length);
	uint16_t version = take_u16(&c);

	set->unit = take_word(&c, is_long);
	uint8_t address_size = take_u8(&c), segment_size = take_u8(&c);

	if (version != 2 || segment_size || (address_size != 4 && address_size != 8))
		return false;
	size_t tuple_size = 2 * (size_t)address_size;

	take_bytes(&c, -(length_size + c.at) % tuple_size);
	set->is_64 = address_size == 8;
	set->tuples = c;
	return !c.failed && cursor_left(&c) % tuple_size == 0;
}

static struct cursor cursor_of(const struct aranges *aranges)
{
	return cursor_over(aranges->bytes.data, aranges->bytes.size, aranges->bytes.swap);
}

void aranges_read(struct aranges *aranges, const struct elf_file *elf)
{
	const struct elf_section *section = elf_section_named(elf, ".debug_aranges");
	struct arange_set set;

	*aranges = (struct aranges){ .bytes.swap = elf->swap };
	/* In a relocatable file, every set seems to be of the first unit. */
	if (!section || elf->type == ET_REL || !elf_read_section(elf, section, &aranges->bytes))
		return;
	for (struct cursor c = cursor_of(aranges); !c.failed && cursor_left(&c);) {
		size_t start = c.at;

		if (!take_set(&c, &set))
			continue;
		size_t count = aranges->sets.count;
		union map_value *known = map_insert(&aranges->sets, set.unit);

		/* A unit with two sets is treated as if it had none. */
		if (known)
			known->number = aranges->sets.count > count ? start : UINT64_MAX;
	}
}

void aranges_free(struct aranges *aranges)
{
	buffer_free(&aranges->bytes);
	map_free(&aranges->sets);
}

bool aranges_add_ranges(const struct aranges *aranges, uint64_t unit, range_list *ranges,
			size_t item)
{
	const union map_value *offset = map_find(&aranges->sets, unit);
	struct cursor c = cursor_of(aranges);
	struct arange_set set;

	if (!offset || !take_bytes(&c, offset->number) || !take_set(&c, &set))
		return false;
	while (cursor_left(&set.tuples)) {
		uint64_t start = take_word(&set.tuples, set.is_64);
		uint64_t end = start + take_word(&set.tuples, set.is_64);

		/* The linker leaves discarded functions at address 0. */
		if (start && start < end && !ranges_add(ranges, start, end, item))
			break;
	}
	return true;
}
