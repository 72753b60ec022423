#include "symbol/embedded/foreign.h"

#include <limits.h>

#include "base/kernel_names.h"
#include "symbol/registry.h"

#define MAX_KERNEL_FUNCTION (64 * KIB)

struct foreign_symtab {
	struct symbol_table symbols;
	bool is_finished;
};

bool binaries_add_foreign_symbol(struct binaries *binaries, struct cursor path, struct cursor name,
				 uint64_t start, uint64_t size)
{
	struct foreign_symtabs *foreign = &binaries->foreign;
	/* hiperf gives the kernel's symbols no sizes, but it has one for every place that was hit.
	 */
	bool has_no_size = !size && path.size && path.data[0] == '[';
	uint64_t end = start + (has_no_size ? MAX_KERNEL_FUNCTION : MAX(size, 1));

	if (!path.size || path.size > PATH_MAX || end < start)
		return true;
	uint32_t number = intern_add(&foreign->paths, path.data, path.size);

	if (number == INTERN_NONE || !array_extend(&foreign->tables, (size_t)number + 1))
		return false;
	struct raw_symbol symbol = {
		.name = arena_copy(&foreign->names, name.data, name.size),
		.name_size = name.size,
		.has_no_size = has_no_size,
	};
	return symbol.name &&
	       symbol_table_add(&foreign->tables.items[number].symbols, start, end, symbol);
}

static uint32_t table_number(const struct binary *binary)
{
	const char *path = binary->kind == BINARY_KERNEL ? KERNEL_DSO_NAME : binary->path;

	return intern_find(&binary->owner->foreign.paths, path, strlen(path));
}

bool binary_has_foreign_symbols(const struct binary *binary)
{
	return table_number(binary) != INTERN_NONE;
}

bool find_foreign_symbol(const struct binary *binary, uint64_t offset, struct symbol *symbol)
{
	struct binaries *binaries = binary->owner;
	uint32_t number = table_number(binary);

	if (number == INTERN_NONE)
		return false;
	GUARD(&binaries->lock);
	struct foreign_symtab *table = &binaries->foreign.tables.items[number];
	bool mangled = binaries->options.mangled;

	if (!table->is_finished)
		symbol_table_finish(&table->symbols);
	table->is_finished = true;
	if (symbol_table_find(&table->symbols, offset, mangled, symbol))
		return true;
	if (binary->kind != BINARY_MODULE ||
	    !symbol_table_find(&table->symbols, offset - binary->anchor, mangled, symbol))
		return false;
	symbol->start += binary->anchor;
	return true;
}

void foreign_free(struct foreign_symtabs *foreign)
{
	array_for (table, &foreign->tables)
		symbol_table_free(&table->symbols);
	array_free(&foreign->tables);
	intern_free(&foreign->paths);
	arena_free(&foreign->names);
}
