#include "symbol/symbol_table.h"

#include <stdatomic.h>

#include "base/system.h"
#include "symbol/demangle.h"

struct display_name {
	struct display_name *next;
	uint32_t size;
	char text[];
};

bool symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t end,
		      struct raw_symbol symbol)
{
	assert(!table->display_names);
	return array_push(&table->symbols, symbol) &&
	       ranges_add(&table->ranges, start, end, table->symbols.count - 1);
}

void symbol_table_expect(struct symbol_table *table, size_t more)
{
	(void)(array_expect(&table->symbols, more) && array_expect(&table->ranges, more));
}

bool symbol_table_own(struct symbol_table *table, struct buffer *text)
{
	if (!array_push(&table->strings, *text))
		return false;
	*text = (struct buffer){ 0 };
	return true;
}

/* Assembly functions have labels for their loops, which would split each into many. */
static void drop_inner_labels(struct symbol_table *table)
{
	uint64_t sized_end = 0;
	size_t kept = 0;

	array_for (range, &table->ranges) {
		const struct raw_symbol *symbol = &table->symbols.items[range->item];

		if (!symbol->has_no_size)
			sized_end = MAX(sized_end, range->end);
		if (!symbol->is_local_label || range->start >= sized_end)
			table->ranges.items[kept++] = *range;
	}
	table->ranges.count = kept;
}

/* Of several sizeless symbols at one address, only the last gets a size. That is why perf prefers
 * the last of the kernel's aliases. */
void symbol_table_finish(struct symbol_table *table)
{
	struct range *ranges = table->ranges.items;

	ranges_sort(&table->ranges);
	drop_inner_labels(table);
	for (size_t i = 0; i + 1 < table->ranges.count; i++)
		if (table->symbols.items[ranges[i].item].has_no_size)
			ranges[i].end = MIN(ranges[i].end, ranges[i + 1].start);
	ranges_index(&table->ranges);
	table->display_names = calloc_table(table->symbols.count + 1, sizeof *table->display_names);
}

void symbol_table_free(struct symbol_table *table)
{
	for (struct display_name *name = table->newest_name, *next; name; name = next) {
		next = name->next;
		free(name);
	}
	free(table->display_names);
	array_for (text, &table->strings)
		buffer_free(text);
	array_free(&table->strings);
	ranges_free(&table->ranges);
	array_free(&table->symbols);
	arena_free(&table->names);
}

void symbol_table_delete(void *table)
{
	symbol_table_free(table);
	free(table);
}

static struct display_name *new_display_name(const struct raw_symbol *symbol, bool mangled)
{
	SCOPED_BUFFER text = { 0 };

	if (mangled)
		put_bytes(&text, symbol->name, symbol->name_size);
	else
		put_demangled(&text, symbol->name, symbol->name_size);
	const char *string = buffer_string(&text);
	struct display_name *name = text.failed ? NULL : malloc(sizeof *name + text.size + 1);
	if (name) {
		name->size = text.size;
		memcpy(name->text, string, text.size + 1);
	}
	return name;
}

/* Threads may demangle one name at the same time. All of them use the copy published first. */
static const struct display_name *display_name_of(struct symbol_table *table, size_t index,
						  bool mangled)
{
	struct display_name *published = table->display_names[index];

	if (likely(published))
		return published;
	struct display_name *name = new_display_name(&table->symbols.items[index], mangled);
	if (!name)
		return NULL;
	if (!atomic_compare_exchange_strong(&table->display_names[index], &published, name)) {
		free(name);
		return published;
	}
	name->next = atomic_exchange(&table->newest_name, name);
	return name;
}

struct symbol_alias {
	const struct display_name *name;
	uint8_t rank;
};

/* Follows perf's order among aliases, so that totals by symbol can be compared with perf's. */
static bool is_better(struct symbol_alias a, struct symbol_alias b)
{
	size_t a_underscores = strspn(a.name->text, "_"), b_underscores = strspn(b.name->text, "_");

	if (a.rank != b.rank)
		return a.rank > b.rank;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return a.name->size > b.name->size;
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, bool mangled,
		       struct symbol *symbol)
{
	const struct range *last =
		table && table->display_names ? ranges_find(&table->ranges, address) : NULL;
	struct symbol_alias best = { 0 };

	for (size_t i = last ? last - table->ranges.items + 1 : 0; i-- > 0;) {
		const struct range *range = &table->ranges.items[i];
		const struct raw_symbol *raw = &table->symbols.items[range->item];

		if (range->start != last->start)
			break;
		if (range->end <= address)
			continue;
		struct symbol_alias alias = { .name = display_name_of(table, range->item, mangled),
					      .rank = raw->rank };
		if (alias.name && (!best.name || !is_better(best, alias))) {
			best = alias;
			*symbol = (struct symbol){ .name = alias.name->text,
						   .start = range->start,
						   .size = range->end - range->start,
						   .has_no_size = raw->has_no_size };
		}
	}
	return best.name;
}

const struct range *symbol_table_prefetch(const struct symbol_table *table, uint64_t address,
					  enum prefetch_step step)
{
	const struct range *range = ranges_prefetch(&table->ranges, address, step);

	if (range && table->display_names) {
		__builtin_prefetch(&table->symbols.items[range->item]);
		__builtin_prefetch(&table->display_names[range->item]);
	}
	return range;
}

bool symbol_table_address_of(const struct symbol_table *table, const char *name, uint64_t *address)
{
	size_t size = strlen(name);

	array_for (range, &table->ranges) {
		const struct raw_symbol *symbol = &table->symbols.items[range->item];

		if (symbol->name_size == size && memcmp(symbol->name, name, size) == 0) {
			*address = range->start;
			return true;
		}
	}
	return false;
}
