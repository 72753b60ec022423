/* Symbolizes offsets in mapped files and in the vdso. */
#include "symbol/provider.h"

#include "symbol/elf/object_file.h"
#include "symbol/registry.h"

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	struct binary *binary = key->binary;

	if (!binary || binary->kernel || !binary_is_found(binary))
		return false;
	if (!object_file_address(binary->file, key->offset, &result->address))
		return true;
	if (key->query == QUERY_SYMBOL)
		object_file_symbol(binary->file, key->offset, &result->symbol);
	else if (sym_key_wants_frames(key))
		result->frame_count = object_file_source(binary->file, result->address,
							 key->query == QUERY_LINES, result->frames);
	return true;
}

const struct symbol_provider elf_provider = { .name = "elf", .lookup = lookup };
