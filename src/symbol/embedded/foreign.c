#include "symbol/embedded/foreign.h"

#include <limits.h>

#include "symbol/provider.h"
#include "symbol/registry.h"
#include "symbol/symbol_table.h"

#define MAX_KERNEL_FUNCTION (64 * KIB)

enum { PART_SORTED = 1 };

struct foreign_symtabs {
	struct intern paths;
	ARRAY(struct symbol_table) tables; /* by path number */
	struct arena names;
	struct lazy_parts parts;
};

static struct foreign_symtabs *symtabs_of(struct binaries *binaries)
{
	if (!binaries->foreign && (binaries->foreign = malloc(sizeof *binaries->foreign)))
		*binaries->foreign = (struct foreign_symtabs){ .parts = LAZY_PARTS_INIT };
	return binaries->foreign;
}

bool binaries_add_foreign_symbol(struct binaries *binaries, struct cursor path, struct cursor name,
				 uint64_t start, uint64_t size)
{
	/* hiperf gives kernel symbols no size, but it has a symbol for every sampled address. */
	bool has_no_size = !size && path.size && path.data[0] == '[';
	uint64_t end = start + (has_no_size ? MAX_KERNEL_FUNCTION : MAX(size, 1));

	if (!path.size || path.size > PATH_MAX || end < start)
		return true;
	struct foreign_symtabs *foreign = symtabs_of(binaries);
	if (!foreign || !array_extend(&foreign->tables, foreign->paths.entries.count + 1))
		return false;
	assert(!lazy_is_loaded(&foreign->parts, PART_SORTED));

	uint32_t number = intern_add(&foreign->paths, path.data, path.size);
	struct raw_symbol symbol = {
		.name = arena_copy(&foreign->names, name.data, name.size),
		.name_size = name.size,
		.has_no_size = has_no_size,
	};
	return number != INTERN_NONE && symbol.name &&
	       symbol_table_add(&foreign->tables.items[number], start, end, symbol);
}

static struct symbol_table *table_of(const struct binary *binary)
{
	const struct foreign_symtabs *foreign = binary->owner->foreign;
	const char *path = binary_dso_path(binary);
	uint32_t number = foreign ? intern_find(&foreign->paths, path, strlen(path)) : INTERN_NONE;

	return number == INTERN_NONE ? NULL : &foreign->tables.items[number];
}

bool binary_has_foreign_symbols(const struct binary *binary)
{
	return table_of(binary);
}

static void sort_tables(void *object)
{
	struct foreign_symtabs *foreign = object;

	array_for (table, &foreign->tables)
		symbol_table_finish(table);
}

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	const struct binary *binary = key->binary;
	struct symbol_table *table = binary && key->query == QUERY_SYMBOL ? table_of(binary) : NULL;
	struct foreign_symtabs *foreign = key->registry->foreign;
	bool mangled = key->registry->cache->options.mangled;

	if (!table)
		return false;
	lazy_load(&foreign->parts, PART_SORTED, sort_tables, foreign);
	if (symbol_table_find(table, key->offset, mangled, &result->symbol))
		return true;
	if (binary->kind != BINARY_MODULE ||
	    !symbol_table_find(table, key->offset - binary->anchor, mangled, &result->symbol))
		return false;
	result->symbol.start += binary->anchor;
	return true;
}

const struct symbol_provider foreign_provider = { .name = "foreign", .lookup = lookup };

void foreign_symtabs_free(struct foreign_symtabs *foreign)
{
	if (!foreign)
		return;
	array_for (table, &foreign->tables)
		symbol_table_free(table);
	array_free(&foreign->tables);
	intern_free(&foreign->paths);
	arena_free(&foreign->names);
	free(foreign);
}
