/* A PLT stub has no symbol. It jumps through a GOT slot, whose relocation names the target. Linkers
 * lay stubs out in many ways, so this file decodes them instead of counting them. */
#include "base/map.h"
#include "symbol/elf/compressed.h"
#include "symbol/elf/elf_symbols.h"

enum { MAX_X86_STUB = 16, MAX_AARCH64_STUB = 24 };
enum { RELA_BATCH_SIZE = 2048 * sizeof(Elf64_Rela) };

struct plt_stub {
	uint64_t start, end, slot;
	const struct plt_stub *next_alias; /* another stub for the same ifunc */
};

struct plt_stubs {
	ARRAY(struct plt_stub) list;
	struct map by_slot;	/* to an index in the list */
	struct map by_resolver; /* to a stub for that ifunc */
};

static void stubs_free(struct plt_stubs *stubs)
{
	array_free(&stubs->list);
	map_free(&stubs->by_slot);
	map_free(&stubs->by_resolver);
}

static bool skip_if(struct cursor *c, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(c) >= size && memcmp(c->data + c->at, bytes, size) == 0 &&
	       take_bytes(c, size);
}

/* Each of these two returns the GOT slot that a stub at the cursor jumps through, or 0. `base` is
 * the address of the cursor's first byte. */

static uint64_t x86_64_slot(struct cursor c, uint64_t base)
{
	skip_if(&c, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	if (skip_if(&c, "\x41\xbb"))	 /* mov $index, %r11d */
		take_u32(&c);
	skip_if(&c, "\xf2");	      /* bnd */
	if (!skip_if(&c, "\xff\x25")) /* jmp *distance(%rip) */
		return 0;
	int32_t distance = take_u32(&c);
	return c.failed ? 0 : base + c.at + distance;
}

static uint64_t aarch64_slot(struct cursor c, uint64_t base)
{
	skip_if(&c, "\x5f\x24\x03\xd5"); /* bti c */
	uint64_t page = (base + c.at) & ~UINT64_C(0xfff);
	uint32_t adrp = take_u32(&c), ldr = take_u32(&c);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0;
	int32_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) >> 11;
	return page + (int64_t)pages * 4096 + (ldr >> 10 & 0xfff) * 8;
}

static bool find_stubs(struct plt_stubs *stubs, const struct elf_file *elf,
		       const struct elf_section *section)
{
	bool is_x86 = elf->machine == EM_X86_64;
	size_t longest = is_x86 ? MAX_X86_STUB : MAX_AARCH64_STUB;
	SCOPED_BUFFER code = { 0 };

	if (!elf_read_section(elf, section, &code))
		return false;
	struct cursor c = cursor_over(code.data, code.size, BYTE_ORDER == BIG_ENDIAN);
	for (; !c.failed; take_bytes(&c, is_x86 ? 8 : 4)) {
		struct plt_stub stub = {
			.start = section->address + c.at,
			.end = section->address + MIN(c.at + longest, c.size),
			.slot = (is_x86 ? x86_64_slot : aarch64_slot)(c, section->address),
		};

		if (!stub.slot || map_find(&stubs->by_slot, stub.slot))
			continue;
		union map_value *index = map_insert(&stubs->by_slot, stub.slot);
		if (!index || !array_push(&stubs->list, stub))
			return false;
		index->number = stubs->list.count - 1;
	}
	return true;
}

static void add_stub_symbol(struct symbol_table *table, const struct plt_stub *stub,
			    struct raw_symbol target)
{
	const char *version = memchr(target.name, '@', target.name_size);
	size_t size = version ? (size_t)(version - target.name) : target.name_size;
	char *name = arena_alloc(&table->names, size + sizeof "@plt");

	if (!name || !size)
		return;
	memcpy(mempcpy(name, target.name, size), "@plt", sizeof "@plt");
	symbol_table_add(table, stub->start, stub->end,
			 (struct raw_symbol){
				 .name = name, .name_size = strlen(name), .rank = SYMBOL_TYPED });
}

static void match_relocations(struct symbol_table *table, struct plt_stubs *stubs,
			      const struct elf_symbols *symbols, struct cursor c)
{
	while (cursor_left(&c) >= sizeof(Elf64_Rela)) {
		const union map_value *index = map_find(&stubs->by_slot, take_u64(&c));
		struct plt_stub *stub = index ? &stubs->list.items[index->number] : NULL;
		uint64_t symbol = ELF64_R_SYM(take_u64(&c)), addend = take_u64(&c);
		union map_value *indirect;

		if (!stub)
			continue;
		/* A second relocation for this slot would make the next_alias list circular. */
		map_remove(&stubs->by_slot, stub->slot);
		if (symbol) {
			const char *name = elf_symbol_at(symbols, symbol).name;

			add_stub_symbol(
				table, stub,
				(struct raw_symbol){ .name = name, .name_size = strlen(name) });
		} else if ((indirect = map_insert(&stubs->by_resolver, addend))) {
			stub->next_alias = indirect->pointer;
			indirect->pointer = stub;
		}
	}
}

/* Reads backwards, because linkers put the relative relocations first, and there may be
 * millions. */
static void match_rela_section(struct symbol_table *table, struct plt_stubs *stubs,
			       const struct elf_symbols *symbols, const struct elf_section *section)
{
	SCOPED_BUFFER batch = { 0 };

	for (uint64_t end = section->size, start; end && stubs->by_slot.count; end = start) {
		start = (end - 1) / RELA_BATCH_SIZE * RELA_BATCH_SIZE;
		if (!elf_read_bytes(symbols->elf, section->offset + start, end - start, &batch))
			return;
		match_relocations(table, stubs, symbols, elf_cursor(symbols->elf, &batch));
	}
}

/* Adds a stub symbol for every alias of the ifunc, so that the usual alias order applies. */
static void match_ifuncs(struct symbol_table *table, const struct plt_stubs *stubs, size_t count)
{
	for (size_t i = 0; stubs->by_resolver.count && i < count; i++) {
		struct range range = table->ranges.items[i];
		struct raw_symbol symbol = table->symbols.items[range.item];
		const struct plt_stub *stub = map_pointer(&stubs->by_resolver, range.start);

		for (; stub && symbol.is_ifunc; stub = stub->next_alias)
			add_stub_symbol(table, stub, symbol);
	}
}

void add_plt_symbols(struct symbol_table *table, const struct elf_symbols *dynamic)
{
	const struct elf_file *elf = dynamic->elf;
	SCOPED(stubs_free) struct plt_stubs stubs = { 0 };
	size_t count = table->ranges.count;

	if (!elf->is_64 || (elf->machine != EM_X86_64 && elf->machine != EM_AARCH64))
		return;
	array_for (section, &elf->sections) {
		if (!starts_with(section->name, ".plt") && strcmp(section->name, ".iplt") != 0)
			continue;
		if (!find_stubs(&stubs, elf, section))
			return;
		/* This covers code that is not a stub, such as the entry that calls the lazy
		 * binder. */
		symbol_table_add(
			table, section->address, section->address + section->size,
			(struct raw_symbol){ .name = ".plt", .name_size = strlen(".plt") });
	}
	if (!stubs.list.count)
		return;
	for (size_t i = elf->sections.count; i-- > 0;) {
		const struct elf_section *section = &elf->sections.items[i];

		if (section->type == SHT_RELA && (section->flags & SHF_ALLOC))
			match_rela_section(table, &stubs, dynamic, section);
	}
	match_ifuncs(table, &stubs, count);
}
