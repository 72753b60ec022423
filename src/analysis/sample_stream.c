#include "analysis/sample_stream.h"

#include "analysis/batches.h"
#include "analysis/pass.h"
#include "base/system.h"

/* The ordered pass cannot feed more workers than about this many. */
enum { MAX_DEFAULT_WORKERS = 12 };

struct sample_stream {
	/* While it runs, the ordered pass has these. */
	struct input_context context;
	struct pass pass;
	struct batches batches;
	part_list whole; /* all the inputs, unless the caller chose some */

	bool has_ended;
	struct reel_error failure;
	struct analysis_stats stats; /* of the samples that have been pulled */
	struct batch *batch;
	size_t next; /* in that batch */
	struct resolved_sample sample;
};

static bool declare_events_of(struct sample_stream *s, const struct input *input,
			      struct reel_error *err)
{
	const struct reader_options quiet = { .no_threads = true };
	struct reader *own = input->reader ? NULL : input_open_reader(input, &quiet, err);
	struct input_events events = { 0 };
	bool ok = own || input->reader
			  ? event_table_bind(&s->context.events,
					     reader_metadata(own ?: input->reader), &events, err)
			  : input_has_vanished(input, err);

	array_free(&events.by_index);
	reader_close(own);
	return ok;
}

/* A formatter lays its output out for all the events, also for those that only a later input has.
 */
static bool declare_events(struct sample_stream *s, const struct inputs *inputs,
			   struct reel_error *err)
{
	const part_list *parts = s->pass.source.parts;
	SCOPED_FREE bool *is_declared = allocate(inputs->runs.count, sizeof(bool), err);

	if (!is_declared || (!parts->count && !declare_events_of(s, inputs->first, err)))
		return false;
	for (size_t i = 0; parts == &s->whole && i < parts->count; i++) {
		const struct input *input = parts->items[i].input;

		if (!is_declared[input->run->index] && !declare_events_of(s, input, err))
			return false;
		is_declared[input->run->index] = true;
	}
	return input_context_announce_events(&s->context, err);
}

static bool start(struct sample_stream *s, struct analysis *analysis, const part_list *parts,
		  unsigned workers, const struct sample_needs *needs, struct reel_error *err)
{
	assert(analysis->inputs.first);
	if (!analysis->options.workers)
		workers = MIN(workers, MAX_DEFAULT_WORKERS);
	s->context = (struct input_context){
		.symbols = { .analysis = analysis, .needs = *needs },
		.events.analysis = analysis,
		.batches = &s->batches,
	};
	s->pass = (struct pass){
		.context = &s->context,
		/* Streams that run side by side keep the CPUs busy as they are. */
		.source = { .analysis = analysis,
			    .parts = parts,
			    .no_threads = !workers && parts != &s->whole },
	};
	struct batches_options options = { .context = &s->context.symbols,
					   .workers = workers,
					   .advance = pass_advance,
					   .reader = pass_reader,
					   .pass = &s->pass };

	array_for (part, parts)
		options.may_block |= part->input->is_stream;
	return batches_init(&s->batches, &options, err) &&
	       declare_events(s, &analysis->inputs, err);
}

struct sample_stream *sample_stream_open(struct analysis *analysis,
					 const struct sample_needs *needs, struct reel_error *err)
{
	SCOPED(sample_stream_cleanup) struct sample_stream *s = NEW(struct sample_stream, err);

	if (!s)
		return NULL;
	assert(!analysis->inputs.has_totals);
	array_for (input, &analysis->inputs.recordings)
		if (!array_push(&s->whole, (struct source_part){ .input = *input })) {
			fail_no_memory(err);
			return NULL;
		}
	return start(s, analysis, &s->whole, analysis_workers(analysis), needs, err) ? MOVE(s)
										     : NULL;
}

struct sample_stream *sample_stream_open_parts(struct analysis *analysis, const part_list *parts,
					       unsigned workers, const struct sample_needs *needs,
					       struct reel_error *err)
{
	SCOPED(sample_stream_cleanup) struct sample_stream *s = NEW(struct sample_stream, err);

	return s && start(s, analysis, parts, workers, needs, err) ? MOVE(s) : NULL;
}

void sample_stream_close(struct sample_stream *s)
{
	if (!s)
		return;
	batches_free(&s->batches);
	pass_free(&s->pass);
	event_table_free(&s->context.events);
	wait_causes_free(&s->context.causes);
	array_free(&s->whole);
	free(s);
}

static NOINLINE bool next_batch(struct sample_stream *s)
{
	struct reel_error err;

	if (s->has_ended)
		return false;
	s->next = 0;
	if (!batches_pull(&s->batches, &s->batch, &err)) {
		s->failure = err;
		s->batch = NULL;
	}
	if (s->batch)
		stats_add(&s->stats, &s->batch->stats);
	s->has_ended = !s->batch;
	return s->batch;
}

const struct resolved_sample *sample_stream_next(struct sample_stream *s)
{
	assert(!s->context.symbols.needs.text_only);
	do {
		if (unlikely(!s->batch || s->next == s->batch->count) && !next_batch(s))
			return NULL;
	} while (unlikely(s->batch->results[s->next++].kind == SAMPLE_DROPPED));
	batch_sample_at(s->batch, s->next - 1, &s->sample);
	return &s->sample;
}

bool sample_stream_next_text(struct sample_stream *s, struct cursor *text)
{
	while (next_batch(s))
		if (s->batch->text.size) {
			*text = cursor_over(s->batch->text.data, s->batch->text.size, false);
			return true;
		}
	return false;
}

bool sample_stream_finish(struct sample_stream *s, struct reel_error *err)
{
	struct analysis *analysis = s->context.symbols.analysis;

	assert(s->has_ended);
	batches_stop(&s->batches);
	if (s->failure.status != REEL_OK) {
		*err = s->failure;
		return false;
	}
	analysis_add_stats(analysis, &s->stats);
	analysis_add_stats(analysis, &s->context.stats);
	s->stats = s->context.stats = (struct analysis_stats){ 0 };
	/* Whoever reads the inputs in parts checks once they are all done. */
	return s->pass.source.parts != &s->whole || analysis_check(analysis, err);
}

const event_list *sample_stream_events(const struct sample_stream *s)
{
	assert(!s->batch);
	return &s->context.events.all;
}

bool sample_stream_write(struct sample_stream *s,
			 bool (*write)(void *context, const void *bytes, size_t size,
				       struct reel_error *err),
			 void *context, struct reel_error *err)
{
	struct cursor text;

	while (sample_stream_next_text(s, &text))
		if (!write(context, text.data, text.size, err))
			return false;
	return sample_stream_finish(s, err);
}
