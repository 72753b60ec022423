#include "analysis/presymbolize.h"

#include "analysis/input_state.h"
#include "analysis/resolver.h"

enum { RECORDS_BETWEEN_REPORTS = 4096 };

struct presymbolizer {
	struct input_context context;
	struct machine *machine;
	struct input_state *input;
	struct resolver *resolver;
	struct entry entry;
	uint64_t records;
};

struct presymbolizer *presymbolizer_open(struct analysis *analysis, struct reel_error *err)
{
	SCOPED(presymbolizer_cleanup) struct presymbolizer *p = NEW(struct presymbolizer, err);
	const struct input *input = analysis->inputs.first;

	assert(analysis->inputs.all.count == 1);
	if (!p || !(p->machine = NEW(struct machine, err)) || !(p->resolver = resolver_new(err)))
		return NULL;
	p->context.symbols.analysis = p->context.events.analysis = analysis;
	p->machine->run = input->run;
	p->input = input_state_new(&p->context, p->machine, input, input->reader, err);
	return p->input ? MOVE(p) : NULL;
}

void presymbolizer_close(struct presymbolizer *p)
{
	if (!p)
		return;
	resolver_free(p->resolver);
	input_state_free(p->input);
	machine_free(p->machine);
	event_table_free(&p->context.events);
	free(p);
}

struct binaries *presymbolizer_binaries(const struct presymbolizer *p)
{
	return p->input->scope->symbolizer->binaries;
}

/* The samples that this callchain belongs to have gone by. So each address is looked up both as it
 * is and as a return address. */
static void symbolize_deferred(const struct sample_details *details, const struct record *record)
{
	struct u64_array chain = deferred_chain(record);

	for (size_t i = 0; i < chain.count; i++) {
		sample_frame_at(details, u64_at(&chain, i));
		sample_frame_at(details, u64_at(&chain, i) - 1);
	}
}

static void symbolize_sample(struct presymbolizer *p, struct presymbolized *next)
{
	const struct sample *fields = &next->fields;
	const struct tracepoint *tracepoint = p->entry.event->tracepoint;
	struct sample_details details = { .resolver = p->resolver };
	struct kernel_symbolizer symbolizer = sample_kernel_symbolizer(&details);
	SCOPED_BUFFER text = { 0 };
	struct stack stack;

	resolver_stack(p->resolver, fields, resolver_leaf(p->resolver, fields), &stack,
		       &details.addresses);
	next->callers = resolver_callers(p->resolver);
	if (fields->address)
		sample_frame_at(&details, fields->address);
	for (size_t i = 0; i < branch_count(fields); i++) {
		sample_frame_at(&details, branch_at(fields, i).from);
		sample_frame_at(&details, branch_at(fields, i).to);
	}
	if (tracepoint)
		put_tracepoint_text(&text, tracepoint, fields->raw, fields->raw_size, &symbolizer);
}

static bool tie_record(struct presymbolizer *p, const struct record *record, struct reel_error *err)
{
	if (!time_is_sentinel(record->time))
		p->machine->now = MAX(p->machine->now, record->time);
	if (record->type != RECORD_SAMPLE || !record->event)
		return input_state_apply(p->input, record, false, &p->entry, err);
	p->entry = (struct entry){
		.record = *record,
		.time = record->time,
		.event = p->input->events.by_index.items[record->event->index].event,
	};
	return input_state_tie_sample(p->input, &p->entry, err);
}

bool presymbolizer_next(struct presymbolizer *p, struct presymbolized *next, struct reel_error *err)
{
	const struct record *record = next->record = reader_next(p->input->reader);

	if (!record) {
		if (!input_state_finish(p->input, err))
			return false;
		analysis_add_stats(p->context.symbols.analysis, &p->context.stats);
		return true;
	}
	if (!input_state_prepare(p->input, record, err) || !tie_record(p, record, err))
		return false;
	resolver_enter(p->resolver, &p->entry);
	next->is_sample = record->type == RECORD_SAMPLE && record->event &&
			  sample_decode(record, &next->fields);
	if (next->is_sample)
		symbolize_sample(p, next);
	else if (record->type == RECORD_CALLCHAIN_DEFERRED)
		symbolize_deferred(&(struct sample_details){ .resolver = p->resolver }, record);
	return resolver_check(p->resolver, err) && (++p->records % RECORDS_BETWEEN_REPORTS ||
						    input_state_report_progress(p->input, err));
}
