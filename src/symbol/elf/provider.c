/* Symbolizes offsets in mapped files and in the vdso. */
#include "symbol/provider.h"

#include "symbol/elf/object_file.h"
#include "symbol/registry.h"

/* An embedded symbol table must be able to answer any later query. */
static bool wants_bounds(const struct sym_key *key)
{
	return key->query == QUERY_BOUNDS || key->registry->writer;
}

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	struct binary *binary = key->binary;

	if (!binary || binary->kernel || !binary_is_found(binary))
		return false;
	if (!object_file_address(binary->file, key->offset, &result->address))
		return true;
	if (sym_key_wants_frames(key))
		result->frame_count = object_file_source(binary->file, result->address,
							 key->query == QUERY_LINES, result->frames);
	else if (key->query != QUERY_ADDRESS &&
		 !object_file_symbol(binary->file, key->offset, &result->symbol) &&
		 wants_bounds(key))
		object_file_function(binary->file, key->offset, &result->symbol);
	return true;
}

const struct symbol_provider elf_provider = { .name = "elf", .lookup = lookup };
