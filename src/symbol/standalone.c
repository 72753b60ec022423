/* A registry with a symbol cache and a JIT table of its own. */
#include "symbol/jit/jit.h"
#include "symbol/registry.h"

struct binaries *binaries_new(const struct binaries_options *options, struct reel_error *err)
{
	struct symbol_cache *cache =
		symbol_cache_new(&(struct symbol_options){ .symfs = options->symfs,
							   .vmlinux = options->vmlinux,
							   .kallsyms = options->kallsyms,
							   .debuginfod = options->debuginfod,
							   .mangled = options->mangled,
							   .notices = options->notices },
				 err);
	struct binaries *binaries =
		cache ? binaries_open(cache, options->release, options->finished, err) : NULL;

	if (binaries && (binaries->own_jits = jit_table_new(binaries, options->is_monotonic, err)))
		return binaries;
	binaries_free(binaries);
	symbol_cache_free(cache);
	return NULL;
}

void binaries_warn_of_missing(struct binaries *binaries)
{
	symbol_cache_warn_of_missing(binaries->cache);
}

struct jit *binaries_jit(struct binaries *binaries, int32_t pid, struct reel_error *err)
{
	return jit_table_get(binaries->own_jits, pid, err);
}

bool binaries_note_jit_copy(struct binaries *binaries, const char *path, const struct build_id *id,
			    struct reel_error *err)
{
	return jit_table_note_copy(binaries->own_jits, path, id, err);
}
