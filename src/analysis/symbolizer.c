#include "analysis/symbolizer.h"

#include "format/foreign_symbols.h"
#include "symbol/embedded/foreign.h"

static bool add_foreign_symbol(void *binaries, const struct foreign_symbol *symbol)
{
	return binaries_add_foreign_symbol(binaries, symbol->path, symbol->name, symbol->start,
					   symbol->size);
}

struct symbolizer *symbolizer_new(struct symbolizer_context *context, const struct run *run,
				  const struct metadata *metadata, struct reel_error *err)
{
	SCOPED(symbolizer_cleanup) struct symbolizer *s = NEW(struct symbolizer, err);
	const char *release = *run->info.release ? run->info.release : NULL;

	if (!s)
		return NULL;
	s->refcount = 1;
	s->binaries = binaries_open(context->analysis->symbols, release, run->mtime, err);
	dso_table_init(&s->dsos, s->binaries, &context->serials);
	s->frames.options = &context->analysis->options;
	s->frames.needs = &context->needs;
	s->frames.serials = &context->serials;
	if (!s->binaries || !frame_set_init(&s->frames, &s->dsos, err))
		return NULL;
	if (run->info.is_local)
		binaries_set_local(s->binaries);
	if (visit_foreign_symbols(metadata, add_foreign_symbol, s->binaries))
		return MOVE(s);
	fail_no_memory(err);
	return NULL;
}

void symbolizer_put(struct symbolizer *s)
{
	if (!s || atomic_fetch_sub_explicit(&s->refcount, 1, memory_order_acq_rel) > 1)
		return;
	frame_set_free(&s->frames);
	dso_table_free(&s->dsos);
	binaries_free(s->binaries);
	free(s);
}
