#include "symbol/symbol_table.h"

#include "symbol/demangle.h"

bool symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t end,
		      struct raw_symbol symbol)
{
	return array_push(&table->symbols, symbol) &&
	       ranges_add(&table->ranges, start, end, table->symbols.count - 1);
}

bool symbol_table_own(struct symbol_table *table, struct buffer *text)
{
	if (!array_push(&table->strings, *text))
		return false;
	*text = (struct buffer){ 0 };
	return true;
}

/* Of several open symbols at one address, only the last keeps a size. That is how perf comes to
 * prefer the last of the kernel's aliases. */
void symbol_table_finish(struct symbol_table *table)
{
	struct range *ranges = table->ranges.items;

	ranges_sort(&table->ranges);
	for (size_t i = 0; i + 1 < table->ranges.count; i++)
		if (table->symbols.items[ranges[i].item].has_no_size)
			ranges[i].end = MIN(ranges[i].end, ranges[i + 1].start);
	ranges_sort(&table->ranges);
}

void symbol_table_free(struct symbol_table *table)
{
	array_for (text, &table->strings)
		buffer_free(text);
	array_free(&table->strings);
	array_free(&table->ranges);
	array_free(&table->symbols);
	arena_free(&table->names);
}

static const struct raw_symbol *final_symbol(struct symbol_table *table, const struct range *range,
					     bool mangled)
{
	struct raw_symbol *symbol = &table->symbols.items[range->item];
	SCOPED_BUFFER name = { 0 };

	if (symbol->is_final)
		return symbol;
	if (mangled)
		put_bytes(&name, symbol->name, symbol->name_size);
	else
		put_demangled(&name, symbol->name, symbol->name_size);
	const char *copy = name.failed ? NULL : arena_copy(&table->names, name.data, name.size);
	if (!copy)
		return NULL;
	symbol->name = copy;
	symbol->name_size = name.size;
	symbol->is_final = true;
	return symbol;
}

/* perf's order among aliases, so that totals by symbol can be compared with its. */
static bool is_better(const struct raw_symbol *a, const struct raw_symbol *b)
{
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	if (a->rank != b->rank)
		return a->rank > b->rank;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return a->name_size > b->name_size;
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, bool mangled,
		       struct symbol *symbol)
{
	const struct range *last = ranges_find(&table->ranges, address);
	const struct raw_symbol *best = NULL;

	for (size_t i = last ? last - table->ranges.items + 1 : 0; i-- > 0;) {
		const struct range *range = &table->ranges.items[i];

		if (range->start != last->start)
			break;
		const struct raw_symbol *alias =
			range->end > address ? final_symbol(table, range, mangled) : NULL;
		if (alias && (!best || !is_better(best, alias))) {
			best = alias;
			*symbol = (struct symbol){ .name = alias->name,
						   .start = range->start,
						   .size = range->end - range->start,
						   .has_no_size = alias->has_no_size };
		}
	}
	return best;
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
