#include "capture/sink/preamble.h"

#include "base/system.h"
#include "capture/auxtrace/tracing.h"
#include "capture/host_features.h"
#include "capture/source/clock_log.h"
#include "format/event_names.h"

/* The maximum payload of one in-band FEATURE record. */
#define MAX_FEATURE_RECORD_PAYLOAD (RECORD_MAX_PADDED_SIZE - 16)

static struct buffer *add_feature(struct file_preamble *preamble, enum feature feature)
{
	preamble->has_feature[feature] = true;
	return &preamble->features[feature];
}

/* Appends as many arguments as fit in one record. */
static void put_command_line(struct buffer *b, char *const *words)
{
	size_t count = 0;

	for (size_t size = 4; words && words[count]; count++)
		if ((size += 4 + align_up(strlen(words[count]) + 1, 8)) >
		    MAX_FEATURE_RECORD_PAYLOAD)
			break;
	put_u32(b, count);
	for (size_t i = 0; i < count; i++)
		put_feature_string(b, words[i]);
}

static void put_event_descriptions(struct buffer *b, const struct record_layout *layout)
{
	put_u32(b, layout->count);
	put_u32(b, PERF_ATTR_SIZE_VER7);
	for (const struct event *event = layout->written; event < layout->written + layout->count;
	     event++) {
		put_bytes(b, &event->attr, PERF_ATTR_SIZE_VER7);
		put_u32(b, event->ids.count);
		put_feature_string(b, event->name);
		array_for (id, &event->ids)
			put_u64(b, *id);
	}
}

static void add_groups(struct file_preamble *preamble, const struct event_plan *plan)
{
	const struct planned_event *events = plan->events.items;
	SCOPED_BUFFER groups = { 0 };
	uint32_t count = 0;

	for (size_t leader = 0, next = 1; leader < plan->listed; leader = next++) {
		while (next < plan->listed && events[next].spec.leader == leader)
			next++;
		if (next - leader < 2)
			continue;
		put_feature_string(&groups, events[leader].spec.group);
		put_u32(&groups, leader);
		put_u32(&groups, next - leader);
		count++;
	}
	if (!count)
		return;
	struct buffer *b = add_feature(preamble, FEATURE_GROUP_DESC);

	put_u32(b, count);
	put_bytes(b, groups.data, groups.size);
	b->failed |= groups.failed;
}

static void add_clock_resolution(struct file_preamble *preamble, clockid_t clock)
{
	struct timespec resolution = { 0 };

	clock_getres(clock, &resolution);
	put_u64(add_feature(preamble, FEATURE_CLOCKID), resolution.tv_nsec);
}

bool preamble_make(struct file_preamble *preamble, const struct record_layout *layout,
		   const struct record_options *options, struct reel_error *err)
{
	preamble->layout = layout;
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		preamble->has_feature[feature] =
			put_host_feature(&preamble->features[feature], feature, &options->sources);
	put_command_line(add_feature(preamble, FEATURE_CMDLINE), options->command_line);
	put_event_descriptions(add_feature(preamble, FEATURE_EVENT_DESC), layout);
	if (layout->aux)
		put_aux_preamble(&preamble->records, layout->aux, layout);
	add_groups(preamble, layout->plan);
	if (options->sampling.has_clock)
		add_clock_resolution(preamble, options->sampling.clock);
	for (size_t i = 0; i < layout->count; i++) {
		/* In pipe format, `perf script` takes event names only from EVENT_UPDATE
		 * records. */
		put_name_update(&preamble->records, record_layout_sample_id(layout, i).id,
				layout->written[i].name);
		preamble->has_feature[FEATURE_BRANCH_STACK] |=
			layout->written[i].attr.branch_sample_type != 0;
		preamble->has_feature[FEATURE_TRACING_DATA] |=
			layout->written[i].attr.type == PERF_TYPE_TRACEPOINT;
	}
	if (options->labels.count)
		put_user_labels_record(&preamble->records, &options->labels);
	if (preamble->has_feature[FEATURE_TRACING_DATA] &&
	    !put_specs_tracing_data(&preamble->features[FEATURE_TRACING_DATA], &options->events,
				    &options->sources, err))
		return false;

	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		if (!buffer_check(&preamble->features[feature], err))
			return false;
	return buffer_check(&preamble->records, err);
}

static bool write_feature(const struct file_preamble *preamble, struct container *container,
			  enum feature feature, struct reel_error *err)
{
	const struct buffer *bytes = &preamble->features[feature];

	return !preamble->has_feature[feature] ||
	       container_add_feature(container, feature, bytes->data, bytes->size, err);
}

bool write_clock_data(const struct file_preamble *preamble, struct container *container,
		      uint64_t first_time, struct reel_error *err)
{
	SCOPED_BUFFER bytes = { 0 };

	clock_log_put_feature(preamble->layout->clock_log, first_time, &bytes);
	return buffer_check(&bytes, err) &&
	       (!bytes.size ||
		container_add_feature(container, FEATURE_CLOCK_DATA, bytes.data, bytes.size, err));
}

bool preamble_write(const struct file_preamble *preamble, struct container *container,
		    enum container_kind kind, struct reel_error *err)
{
	const struct record_layout *layout = preamble->layout;

	for (const struct event *event = layout->written; event < layout->written + layout->count;
	     event++)
		if (!container_add_event(container, &event->attr, PERF_ATTR_SIZE_VER7,
					 event->ids.items, event->ids.count, err))
			return false;
	for (unsigned feature = FEATURE_HOSTNAME; feature < FEATURE_COUNT; feature++)
		if ((kind != CONTAINER_PIPE ||
		     preamble->features[feature].size <= MAX_FEATURE_RECORD_PAYLOAD) &&
		    !write_feature(preamble, container, feature, err))
			return false;
	if (layout->aux)
		container_expect_aux(container);
	/* TRACING_DATA comes last, because some readers stop reading features at the first record
	 * of another type. */
	return write_clock_data(preamble, container, 0, err) &&
	       write_feature(preamble, container, FEATURE_TRACING_DATA, err) &&
	       container_append(container, preamble->records.data, preamble->records.size, err);
}

void preamble_free(struct file_preamble *preamble)
{
	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
		buffer_free(&preamble->features[feature]);
	buffer_free(&preamble->records);
}
