#include "analysis/events.h"

#include "format/offcpu_events.h"

static bool is_software(const struct event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_off_cpu(const struct event *event)
{
	return event_name_matches(event->name, OFF_CPU_EVENT);
}

static bool has_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
	       has_branch_call_stack(attr);
}

static bool fires_at_switches(const struct event *event)
{
	return is_off_cpu(event) || is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	       event_name_matches(event->name, "sched:sched_switch");
}

static bool is_selected(const struct analysis *analysis, const struct event *event)
{
	if (analysis->filter.events.entries.count)
		return filter_names_event(&analysis->filter, event->name);
	return !is_software(event, PERF_COUNT_SW_DUMMY) &&
	       ((!is_off_cpu(event) && !is_off_cpu_helper(event->name)) ||
		analysis->options.with_off_cpu_event);
}

/* The table's event that equals `wanted`, whose id and index are set here. */
static const struct stream_event *intern_event(struct event_table *table,
					       struct stream_event wanted)
{
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, wanted.nth);
	put_bytes(&key, wanted.name, strlen(wanted.name) + 1);
	if (key.failed ||
	    (wanted.index = intern_add(&table->names, key.data, key.size)) == INTERN_NONE)
		return NULL;
	put_bytes(&key, &wanted.attr, sizeof wanted.attr);
	put_u64(&key, (uintptr_t)wanted.tracepoint);
	if (key.failed ||
	    (wanted.id = intern_add(&table->definitions, key.data, key.size)) == INTERN_NONE)
		return NULL;
	if (wanted.id < table->all.count)
		return table->all.items[wanted.id];
	wanted.name = (const char *)intern_bytes(&table->names, wanted.index) + sizeof wanted.nth;
	const struct stream_event *event = arena_copy(&table->storage, &wanted, sizeof wanted);

	return event && array_push(&table->all, event) ? event : NULL;
}

/* The files of a series have the same tracing data, so it is parsed once. */
static const struct tracepoints *
find_tracepoints(struct event_table *table, const struct metadata *metadata, struct reel_error *err)
{
	struct cursor bytes;

	if (!metadata_feature(metadata, FEATURE_TRACING_DATA, &bytes))
		bytes = (struct cursor){ 0 };
	uint32_t id = intern_add(&table->tracing_data, bytes.data, bytes.size);

	if (id == INTERN_NONE || !array_extend(&table->tracepoints, (size_t)id + 1)) {
		fail_no_memory(err);
		return NULL;
	}
	struct tracepoints **set = &table->tracepoints.items[id];

	return *set = *set ?: tracepoints_load(metadata, &table->analysis->options.notices, err);
}

static bool bind_sampled_events(struct event_table *table, const struct metadata *metadata,
				struct input_events *events, struct reel_error *err)
{
	const struct tracepoints *tracepoints = find_tracepoints(table, metadata, err);
	SCOPED(map_free) struct map namesakes = { 0 };

	for (size_t i = 0; tracepoints && i < metadata->events.count; i++) {
		const struct event *given = metadata->events.items[i];
		union map_value *seen =
			map_insert(&namesakes, hash_bytes(given->name, strlen(given->name)));

		if (!seen)
			return fail_no_memory(err);
		const struct stream_event *event = intern_event(
			table, (struct stream_event){
				       .name = given->name,
				       .nth = seen->number++,
				       .attr = given->attr,
				       .tracepoint = tracepoint_of(tracepoints, &given->attr),
				       .is_selected = is_selected(table->analysis, given),
				       .has_stacks = has_stacks(&given->attr),
				       .weighs_time = is_clock_event(&given->attr),
			       });

		if (!event)
			return fail_no_memory(err);
		events->by_index.items[i] = (struct input_event){
			.event = event, .role = event->is_selected ? ROLE_SAMPLES : ROLE_NONE
		};
	}
	return tracepoints;
}

static int fitness_for_waits(const struct event *event)
{
	return !fires_at_switches(event) ? 0 : is_off_cpu(event) ? 2 : has_stacks(&event->attr);
}

/* Only one event may stand for it, or the time would count twice. But a hybrid machine has the same
 * event once for each kind of core, which the high half of the config tells apart. */
static bool can_stand_for_cpu_time(const struct event *event, const struct event *first)
{
	if (first)
		return event->attr.type == PERF_TYPE_HARDWARE &&
		       first->attr.type == PERF_TYPE_HARDWARE &&
		       event->attr.config != first->attr.config &&
		       (uint32_t)event->attr.config == (uint32_t)first->attr.config;
	return !fires_at_switches(event) && event->attr.type != PERF_TYPE_TRACEPOINT;
}

static const struct stream_event *time_event(struct event_table *table, bool is_wall)
{
	const struct stream_event time = {
		.name = is_wall ? "wall-time" : OFF_CPU_EVENT,
		.attr.type = PERF_TYPE_SOFTWARE,
		.attr.config = PERF_COUNT_SW_CPU_CLOCK,
		.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
				    PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
		.is_selected = true,
		.has_stacks = true,
		.weighs_time = true,
	};

	return intern_event(table, time);
}

static bool bind_scheduler_event(struct event_table *table, const struct tracepoints *tracepoints,
				 const struct event *event, struct input_event *input)
{
	struct sched_format format = sched_format_of(tracepoint_of(tracepoints, &event->attr));

	if (strcmp(event->name, OFF_CPU_DISK_EVENT) == 0)
		input->role = ROLE_DISK_WAITS;
	if (!format.kind || !(event->attr.sample_type & PERF_SAMPLE_RAW))
		return true;
	if (format.kind == SCHED_KIND_WAKING || format.kind == SCHED_KIND_WAKEUP)
		input->role = strcmp(event->name, OFF_CPU_WAKER_EVENT) == 0 ? ROLE_WAKER_STACKS
									    : ROLE_WAKEUPS;
	return (input->sched = arena_copy(&table->storage, &format, sizeof format));
}

static bool bind_to_time(struct event_table *table, const struct metadata *metadata,
			 struct input_events *events, struct reel_error *err)
{
	bool is_wall = table->analysis->options.time_kind == TIME_WALL;
	const struct stream_event *time = time_event(table, is_wall);
	const struct event *on_cpu = NULL;
	struct input_event *waits = NULL;
	const struct tracepoints *tracepoints = find_tracepoints(table, metadata, err);
	int best_fitness = 0;

	if (!tracepoints)
		return false;
	for (size_t i = 0; i < events->by_index.count; i++) {
		struct input_event *input = &events->by_index.items[i];
		const struct event *event = metadata->events.items[i];
		bool is_cpu_time = is_wall && is_selected(table->analysis, event) &&
				   can_stand_for_cpu_time(event, on_cpu);

		*input = (struct input_event){ .event = time,
					       .role = is_cpu_time ? ROLE_CPU_TIME : ROLE_NONE };
		if (!bind_scheduler_event(table, tracepoints, event, input))
			return fail_no_memory(err);
		events->offcpu.marks_disk_waits |= input->role == ROLE_DISK_WAITS;
		events->offcpu.excludes_kernel |= is_cpu_time && event->attr.exclude_kernel;
		on_cpu = on_cpu ?: is_cpu_time ? event : NULL;
		if (fitness_for_waits(event) > best_fitness) {
			best_fitness = fitness_for_waits(event);
			waits = input;
		}
	}
	if (waits)
		waits->role = ROLE_WAIT_STACKS;
	return time || fail_no_memory(err);
}

bool event_table_bind(struct event_table *table, const struct metadata *metadata,
		      struct input_events *events, struct reel_error *err)
{
	if (!array_extend(&events->by_index, metadata->events.count))
		return fail_no_memory(err);
	array_for (event, &metadata->events)
		events->defers_callchains |= attr_defers_callchains(&(*event)->attr);
	return analysis_note_events(table->analysis, metadata, err) &&
	       (table->analysis->options.time_kind == TIME_CPU
			? bind_sampled_events(table, metadata, events, err)
			: bind_to_time(table, metadata, events, err));
}

void event_table_free(struct event_table *table)
{
	array_free(&table->all);
	intern_free(&table->names);
	intern_free(&table->definitions);
	intern_free(&table->tracing_data);
	array_for (set, &table->tracepoints)
		tracepoints_free(*set);
	array_free(&table->tracepoints);
	arena_free(&table->storage);
}
