#include "analysis/events.h"

#include "base/units.h"

static const char off_cpu_name[] = "off-cpu";

static bool is_software(const struct event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_off_cpu(const struct event *event)
{
	return event_name_matches(event->name, off_cpu_name);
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

/* The flag is newer than the system's header may be. */
static bool defers_callchains(const struct perf_event_attr *attr)
{
	enum { DEFER_CALLCHAIN_BIT = 38 };

	return load_u64(&attr->read_format + 1, false) >> DEFER_CALLCHAIN_BIT & 1;
}

static bool is_named_by_user(const struct events *events, const char *name)
{
	array_for (typed, &events->filter->events.entries)
		if (event_name_matches(name, typed->bytes))
			return true;
	return false;
}

static bool is_selected(const struct events *events, const struct event *event)
{
	if (events->filter->events.entries.count)
		return is_named_by_user(events, event->name);
	return !is_software(event, PERF_COUNT_SW_DUMMY) &&
	       (!is_off_cpu(event) || events->options->with_off_cpu_event);
}

/* An input may have several events of one name; the nth is the same as another input's nth. */
static struct stream_event *find_event(struct events *events, const char *name, uint32_t nth)
{
	SCOPED_BUFFER key = { 0 };

	put_u32(&key, nth);
	put_text(&key, name);
	if (key.failed || !array_reserve(&events->all, events->all.count + 1))
		return NULL;
	uint32_t number = intern_find(&events->keys, key.data, key.size);

	if (number != INTERN_NONE)
		return events->all.items[number];
	struct stream_event *event = arena_alloc(&events->storage, sizeof *event);

	number = event ? intern_add(&events->keys, key.data, key.size) : INTERN_NONE;
	if (number == INTERN_NONE)
		return NULL;
	event->index = number;
	event->name = (const char *)intern_bytes(&events->keys, number) + sizeof nth;
	return events->all.items[events->all.count++] = event;
}

static bool match_event(struct events *events, const struct event *source, struct map *namesakes)
{
	union map_value *seen =
		map_insert(namesakes, hash_bytes(source->name, strlen(source->name)));
	struct stream_event *event = seen ? find_event(events, source->name, seen->number++) : NULL;

	if (!event)
		return false;
	event->attr = source->attr;
	event->tracepoint = tracepoint_of(events->tracepoints, &source->attr);
	event->is_selected = is_selected(events, source);
	event->has_stacks |= has_stacks(&source->attr);
	event->weighs_time = is_clock_event(&source->attr);
	events->defers_callchains |= defers_callchains(&source->attr);
	return array_push(
		&events->by_index,
		(struct input_event){ event, event->is_selected ? ROLE_SAMPLES : ROLE_NONE });
}

static int fitness_for_waits(const struct event *event)
{
	return !fires_at_switches(event) ? 0 : is_off_cpu(event) ? 2 : has_stacks(&event->attr);
}

/* Only one event may, or the time would count twice. But a hybrid machine has the same event once
 * for each kind of core, which the high half of the config tells apart. */
static bool can_stand_for_cpu_time(const struct event *event, const struct event *first)
{
	if (first)
		return event->attr.type == PERF_TYPE_HARDWARE &&
		       first->attr.type == PERF_TYPE_HARDWARE &&
		       event->attr.config != first->attr.config &&
		       (uint32_t)event->attr.config == (uint32_t)first->attr.config;
	return !fires_at_switches(event) && event->attr.type != PERF_TYPE_TRACEPOINT;
}

static void assign_time_roles(struct events *events, const struct metadata *metadata)
{
	bool is_wall = events->options->time_kind == TIME_WALL;
	const struct event *on_cpu = NULL;
	struct input_event *waits = NULL;
	struct stream_event *time = &events->time;
	int best_fitness = 0;

	time->name = is_wall ? "wall-time" : off_cpu_name;
	time->attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN,
	};
	time->is_selected = time->has_stacks = time->weighs_time = true;
	for (size_t i = 0; i < events->by_index.count; i++) {
		struct input_event *input = &events->by_index.items[i];
		const struct event *event = metadata->events.items[i];
		bool is_cpu_time = is_wall && input->event->is_selected &&
				   can_stand_for_cpu_time(event, on_cpu);

		*input = (struct input_event){ time, is_cpu_time ? ROLE_CPU_TIME : ROLE_NONE };
		on_cpu = on_cpu ?: is_cpu_time ? event : NULL;
		if (fitness_for_waits(event) > best_fitness) {
			best_fitness = fitness_for_waits(event);
			waits = input;
		}
	}
	if (waits)
		waits->role = ROLE_WAIT_STACKS;
}

bool events_update(struct events *events, const struct metadata *metadata, struct reel_error *err)
{
	SCOPED(map_free) struct map namesakes = { 0 };

	array_for (event, &events->all)
		(*event)->tracepoint = NULL;
	tracepoints_free(events->tracepoints);
	events->tracepoints = tracepoints_load(metadata, &events->options->notices, err);
	if (!events->tracepoints)
		return false;
	events->by_index.count = 0;
	events->defers_callchains = false;
	array_for (source, &metadata->events)
		if (!match_event(events, *source, &namesakes))
			return fail_no_memory(err);
	if (events->options->time_kind != TIME_CPU)
		assign_time_roles(events, metadata);
	return true;
}

static bool fail_no_such_event(const struct events *events, const char *typed,
			       struct reel_error *err)
{
	SCOPED_BUFFER names = { 0 };

	array_for (event, &events->all)
		put_format(&names, "%s%s", names.size ? ", " : "", (*event)->name);
	fail(err, REEL_INVALID, "--event: the recording has no event '%s'", typed);
	return advise(err, "it has %s", buffer_string(&names));
}

bool events_check_names(const struct events *events, struct reel_error *err)
{
	array_for (typed, &events->filter->events.entries) {
		bool found = false;

		array_for (event, &events->all)
			found |= event_name_matches((*event)->name, typed->bytes);
		if (!found)
			return fail_no_such_event(events, typed->bytes, err);
	}
	return true;
}

void events_free(struct events *events)
{
	array_free(&events->all);
	array_free(&events->by_index);
	intern_free(&events->keys);
	arena_free(&events->storage);
	tracepoints_free(events->tracepoints);
}
