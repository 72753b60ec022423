#include "analysis/sample_labels.h"

#include "analysis/sample.h"

static bool set_string(struct label *label, const char *string)
{
	return (label->string = string) != NULL;
}

static bool set_number(struct label *label, int64_t number)
{
	label->number = number;
	return true;
}

static bool get_comm(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, sample->thread->comm);
}

static bool get_cmdline(const struct resolved_sample *sample, struct label *label)
{
	return sample->thread->cmdline && set_string(label, cmdline_text(sample->thread->cmdline));
}

static bool get_pid(const struct resolved_sample *sample, struct label *label)
{
	return set_number(label, sample->thread->pid);
}

static bool get_tid(const struct resolved_sample *sample, struct label *label)
{
	return set_number(label, sample->thread->tid);
}

static bool get_cpu(const struct resolved_sample *sample, struct label *label)
{
	return set_number(label, sample->cpu);
}

static bool get_state(const struct resolved_sample *sample, struct label *label)
{
	return sample->cause && set_string(label, sample->cause->state);
}

static bool get_reason(const struct resolved_sample *sample, struct label *label)
{
	return sample->cause && set_string(label, sample->cause->reason);
}

static bool get_waker(const struct resolved_sample *sample, struct label *label)
{
	return sample->cause && set_string(label, sample->cause->waker);
}

static bool get_trace(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, (const char *)sample->text.data);
}

static bool get_host(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, sample->recording->host);
}

static bool get_cgroup(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, sample->thread->cgroup->path);
}

static bool get_container(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, sample->thread->cgroup->container);
}

static bool get_pod(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, sample->thread->cgroup->pod);
}

static bool get_unit(const struct resolved_sample *sample, struct label *label)
{
	return set_string(label, sample->thread->cgroup->unit);
}

/* A label's bit in a mask is its index here. */
static const struct built_in_label {
	const char *key;
	/* Sets the value, or returns false if the sample has none. */
	bool (*get)(const struct resolved_sample *sample, struct label *label);
	uint64_t sample_type; /* a recording has the label only if it has this field */
	bool is_place;
} built_in[] = {
	{ LABEL_COMM, get_comm },
	{ LABEL_PID, get_pid },
	{ LABEL_TID, get_tid },
	{ LABEL_CPU, get_cpu, PERF_SAMPLE_CPU },
	{ LABEL_STATE, get_state },
	{ LABEL_REASON, get_reason },
	{ LABEL_WAKER, get_waker },
	{ LABEL_TRACE, get_trace, PERF_SAMPLE_RAW },
	{ LABEL_CMDLINE, get_cmdline, .is_place = true },
	{ LABEL_HOST, get_host, .is_place = true },
	{ LABEL_CGROUP, get_cgroup, PERF_SAMPLE_CGROUP, .is_place = true },
	{ LABEL_CONTAINER, get_container, PERF_SAMPLE_CGROUP, .is_place = true },
	{ LABEL_POD, get_pod, PERF_SAMPLE_CGROUP, .is_place = true },
	{ LABEL_UNIT, get_unit, PERF_SAMPLE_CGROUP, .is_place = true },
};

enum { BUILT_IN_COUNT = ARRAY_SIZE(built_in), USER_LABELS = 1 << BUILT_IN_COUNT };

_Static_assert(BUILT_IN_COUNT + MAX_USER_LABELS < MAX_LABELS, "a sample can have all, and a time");

label_mask label_mask_of(const char *key)
{
	size_t index = 0;

	while (index < BUILT_IN_COUNT && strcmp(built_in[index].key, key) != 0)
		index++;
	return 1 << index;
}

bool label_is_built_in(const char *key)
{
	return label_mask_of(key) != USER_LABELS;
}

label_mask place_labels(void)
{
	label_mask mask = USER_LABELS;

	for (size_t i = 0; i < BUILT_IN_COUNT; i++)
		mask |= built_in[i].is_place << i;
	return mask;
}

bool labels_need_cgroups(label_mask mask)
{
	for (size_t i = 0; i < BUILT_IN_COUNT; i++)
		if (mask >> i & 1 && built_in[i].sample_type == PERF_SAMPLE_CGROUP)
			return true;
	return false;
}

bool recording_labels_init(struct recording_labels *labels, const struct metadata *metadata)
{
	const char *host = metadata_string(metadata, FEATURE_HOSTNAME);
	struct user_labels stored;

	metadata_user_labels(metadata, &stored);
	for (size_t i = 0; i < stored.count; i++) {
		struct user_label copy = {
			.key = arena_strdup(&labels->strings, stored.items[i].key),
			.value = arena_strdup(&labels->strings, stored.items[i].value),
		};

		if (!copy.key || !copy.value)
			return false;
		if (!label_is_built_in(copy.key))
			labels->own.items[labels->own.count++] = copy;
	}
	return (labels->host = arena_strdup(&labels->strings, host && *host ? host : "unknown"));
}

void recording_labels_free(struct recording_labels *labels)
{
	arena_free(&labels->strings);
}

bool add_label_keys(struct intern *keys, const struct metadata *metadata)
{
	struct user_labels own;
	uint64_t fields = 0;

	array_for (event, &metadata->events)
		fields |= (*event)->attr.sample_type;
	for (size_t i = 0; i < BUILT_IN_COUNT; i++)
		if (!(built_in[i].sample_type & ~fields) && !intern_string(keys, built_in[i].key))
			return false;
	metadata_user_labels(metadata, &own);
	for (size_t i = 0; i < own.count; i++)
		if (!intern_string(keys, own.items[i].key))
			return false;
	return true;
}

size_t sample_labels(const struct resolved_sample *sample, label_mask mask,
		     struct label labels[static MAX_LABELS])
{
	const struct user_labels *own = &sample->recording->own;
	size_t count = 0;

	for (label_mask left = mask & ~USER_LABELS; left; left &= left - 1) {
		const struct built_in_label *source = &built_in[__builtin_ctz(left)];

		if (source->sample_type == PERF_SAMPLE_CGROUP && !sample->thread->cgroup)
			continue;
		labels[count] = (struct label){ .key = source->key };
		count += source->get(sample, &labels[count]);
	}
	for (size_t i = 0; mask & USER_LABELS && i < own->count; i++)
		labels[count++] =
			(struct label){ .key = own->items[i].key, .string = own->items[i].value };
	return count;
}

void put_trace_label(struct buffer *out, const struct resolved_sample *sample,
		     const struct sample_details *details)
{
	struct kernel_symbolizer symbolizer = sample_kernel_symbolizer(details);
	const struct sample *fields = details->fields;

	if (sample->event->tracepoint && fields->raw)
		put_tracepoint_text(out, sample->event->tracepoint, fields->raw, fields->raw_size,
				    &symbolizer);
	put_u8(out, 0);
}
