/* inject --symbols: a recording that needs no binaries. Its records are written in time order, with
 * stacks unwound, and each run of them comes after the symbols that it uses. */
#include "analysis/presymbolize.h"
#include "format/encode.h"
#include "format/ext_record.h"
#include "format/feature_values.h"
#include "rewrite/build_ids.h"
#include "rewrite/feed.h"
#include "symbol/embedded/embedded.h"

enum { RUN_SIZE = MIB };

struct embedder {
	const struct inject_options *options;
	struct binaries *binaries;
	struct copier *copier;
	struct build_id_finder finder;
	bool unwinds;
	struct buffer run; /* records that wait for their symbols to be written */
};

static bool write_records(struct embedder *e, const struct buffer *records, struct reel_error *err)
{
	if (!buffer_check(records, err))
		return false;
	for (size_t at = 0; at < records->size;) {
		struct record record = {
			.bytes = records->data + at,
			.type = load_u32(records->data + at, records->swap),
			.size = load_u16(records->data + at + 6, records->swap),
			.swap = records->swap,
		};

		if (!copier_add_record(e->copier, &record, err))
			return false;
		at += record.size;
	}
	return true;
}

/* In a sorted stream a round may end anywhere, so an extension record may go anywhere. */
static bool end_run(struct embedder *e, struct reel_error *err)
{
	SCOPED_BUFFER pages = { .swap = e->run.swap };

	for (;;) {
		size_t start = ext_record_begin(&pages, EXT_NAMES, EMBEDDED_SYMTAB_VERSION);

		if (!binaries_take_embedded_page(e->binaries, &pages)) {
			pages.size = start;
			break;
		}
		record_end(&pages, start);
	}
	if (e->run.size)
		put_empty_record(&e->run, RECORD_FINISHED_ROUND);
	bool ok = write_records(e, &pages, err) && write_records(e, &e->run, err);
	e->run.size = 0;
	return ok;
}

/* Rounds are remade, and so are the symbols of an input that had some embedded already. */
static bool is_regenerated(const struct record *record)
{
	struct ext_record ext;

	return record->type == RECORD_FINISHED_ROUND &&
	       (!ext_record_decode(record, &ext) || ext.kind == EXT_NAMES);
}

static bool take_record(struct embedder *e, const struct presymbolized *next,
			struct reel_error *err)
{
	const struct record *record = next->record;
	bool is_mapping = record->type == RECORD_MMAP || record->type == RECORD_MMAP2;

	if (is_regenerated(record))
		return true;
	if (record->type >= RECORD_FIRST_USER_TYPE)
		return end_run(e, err) && copier_add_record(e->copier, record, err);
	if (is_mapping && e->options->adds_build_ids && !find_build_id(&e->finder, record, err))
		return false;
	if (next->is_sample && e->unwinds && attr_copies_stack(&record->event->attr))
		put_unwound_sample(&e->run, record, &next->fields, next->callers, STACK_TOO_DEEP);
	else
		put_bytes(&e->run, record->bytes, record->size);
	return e->run.size < RUN_SIZE || end_run(e, err);
}

static bool take_records(struct embedder *e, struct presymbolizer *records, struct reel_error *err)
{
	struct presymbolized next;

	while (presymbolizer_next(records, &next, err)) {
		if (!next.record)
			return end_run(e, err);
		if (!take_record(e, &next, err))
			return false;
	}
	return false;
}

static void embedder_free(struct embedder *e)
{
	build_id_finder_free(&e->finder);
	copier_free(e->copier);
	buffer_free(&e->run);
}

static bool embed(struct analysis *analysis, const struct inject_options *options,
		  struct reel_error *err)
{
	const struct metadata *metadata = analysis_metadata(analysis);
	const char *arch = metadata_arch(metadata);
	struct feed feed = { .reader = analysis_reader(analysis), .options = &options->rewrite };
	SCOPED(presymbolizer_cleanup)
	struct presymbolizer *records = presymbolizer_open(analysis, err);

	if (!records)
		return false;
	SCOPED(embedder_free)
	struct embedder e = {
		.options = options,
		.binaries = presymbolizer_binaries(records),
		/* Copies that we cannot unwind are kept, for a tool that can. */
		.unwinds = arch && unwind_arch_named(arch) != UNWIND_UNSUPPORTED,
		.run.swap = metadata->swap,
	};

	feed.drops_stack_copies = e.unwinds;
	e.copier = feed_open_output(&feed, metadata, err);
	e.finder = (struct build_id_finder){ .metadata = metadata,
					     .copier = e.copier,
					     .notices = options->rewrite.notices };
	if (!e.copier || !binaries_start_embedding(e.binaries, err) ||
	    !take_records(&e, records, err))
		return false;
	warn_of_missing_build_ids(&e.finder);
	return finish_injection(e.copier, analysis_outcome(analysis, err), err);
}

bool inject_symbols(const struct inject_options *options, struct reel_error *err)
{
	const char *input = options->input;
	struct analysis_options reading = {
		.inputs = { &input, 1 },
		.symbols = options->symbols,
		.workers = 1,
		.source_lines = true,
		.with_off_cpu_event = true,
		.notices = options->rewrite.notices,
		.progress = options->rewrite.progress,
	};
	SCOPED(analysis_cleanup) struct analysis *analysis = analysis_open(&reading, err);

	return analysis && embed(analysis, options, err);
}
