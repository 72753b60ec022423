#include "analysis/presymbolize.h"

#include "analysis/deferred.h"

/* Its samples have gone by, so it is named alone: each address both as it is and as a return. */
static void survey_deferred(const struct resolved_sample *sample, const struct record *record)
{
	struct u64_array chain = deferred_chain(record);

	for (size_t i = 0; i < chain.count; i++) {
		sample_frame_at(sample, u64_at(&chain, i));
		sample_frame_at(sample, u64_at(&chain, i) - 1);
	}
}

static void survey_details(const struct resolved_sample *sample, const struct sample *fields)
{
	const struct tracepoint *tracepoint = sample->event->tracepoint;
	struct kernel_symbolizer symbolizer = sample_kernel_symbolizer(sample);
	SCOPED_BUFFER text = { 0 };

	if (fields->address)
		sample_frame_at(sample, fields->address);
	for (size_t i = 0; i < branch_count(fields); i++) {
		sample_frame_at(sample, branch_at(fields, i).from);
		sample_frame_at(sample, branch_at(fields, i).to);
	}
	if (tracepoint)
		put_tracepoint_text(&text, tracepoint, fields->raw, fields->raw_size, &symbolizer);
}

bool survey_record(struct resolver *resolver, const struct entry *entry, struct sample *fields,
		   struct callers *callers)
{
	struct resolved_sample sample = { .event = entry->event, .resolver = resolver };
	struct stack stack;

	if (entry->record.type == RECORD_CALLCHAIN_DEFERRED)
		survey_deferred(&sample, &entry->record);
	if (entry->record.type != RECORD_SAMPLE || !sample_decode(&entry->record, fields))
		return false;
	resolver_stack(resolver, fields, resolver_leaf(resolver, fields), &stack,
		       &sample.addresses);
	*callers = resolver_callers(resolver);
	survey_details(&sample, fields);
	return true;
}
