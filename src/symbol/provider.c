#include "symbol/provider.h"

#include "symbol/embedded/format.h"
#include "symbol/registry.h"

static const struct symbol_provider *const providers[] = {
	&embedded_provider, /* what `inject --symbols` stored in the recording */
	&elf_provider,	    /* a mapped file or the vdso, and its debug files */
	&kallsyms_provider, /* the kernel and its modules: kallsyms, vmlinux or a .ko */
	&jit_provider,	    /* a jitdump or perf-PID.map */
	&foreign_provider,  /* what simpleperf or hiperf stored, for a binary that is missing */
};

static bool lookup(const struct sym_key *key, struct sym_result *result)
{
	result->address = key->offset;
	for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
		if (providers[i]->lookup(key, result))
			return true;
	return false;
}

static struct sym_key key_for(enum sym_query query, struct binary *binary, uint64_t offset)
{
	return (struct sym_key){
		.query = query, .registry = binary->owner, .binary = binary, .offset = offset
	};
}

bool providers_find_symbol(const struct sym_key *key, struct symbol *symbol)
{
	struct sym_result result = { 0 };

	assert(key->query == QUERY_SYMBOL);
	if (!lookup(key, &result))
		return false;
	if (key->registry->writer)
		embedded_writer_add_symbol(key->registry->writer, key, &result);
	if (result.symbol.name)
		*symbol = result.symbol;
	return result.symbol.name;
}

size_t providers_find_source(const struct sym_key *key,
			     struct source_frame frames[SOURCE_MAX_FRAMES])
{
	struct sym_result result = { .frames = frames };

	lookup(key, &result);
	if (key->registry->writer)
		embedded_writer_add_source(key->registry->writer, key, &result);
	return result.frame_count;
}

bool binary_symbol(struct binary *binary, uint64_t offset, struct symbol *symbol)
{
	struct sym_key key = key_for(QUERY_SYMBOL, binary, offset);

	return providers_find_symbol(&key, symbol);
}

bool binary_unnamed_function(struct binary *binary, uint64_t offset, uint64_t *start)
{
	struct sym_key key = key_for(QUERY_BOUNDS, binary, offset);
	struct sym_result result = { 0 };

	if (binary->kernel || !lookup(&key, &result) || result.symbol.name || !result.symbol.size)
		return false;
	*start = result.symbol.start;
	return true;
}

uint64_t binary_address(struct binary *binary, uint64_t offset)
{
	struct sym_key key = key_for(QUERY_ADDRESS, binary, offset);
	struct sym_result result = { 0 };

	if (binary->kernel)
		return offset;
	lookup(&key, &result);
	return result.address;
}

size_t binary_source(struct binary *binary, uint64_t offset, bool with_lines,
		     struct source_frame frames[SOURCE_MAX_FRAMES])
{
	struct sym_key key = key_for(with_lines ? QUERY_LINES : QUERY_INLINES, binary, offset);

	return providers_find_source(&key, frames);
}
