#include "query/waits.h"

enum place_rank { PLACE_SCHEDULER, PLACE_KERNEL, PLACE_RUNTIME, PLACE_PROGRAM };

static enum place_rank rank_of(const struct profile *profile, uint32_t id)
{
	static const char *const runtimes[] = { "libc.so", "libc-",    "libpthread", "libstdc++",
						"libc++",  "ld-linux", "ld-musl",    "[vdso]" };
	const struct profile_frame *frame = profile_frame(profile, id);
	const struct profile_function *function =
		profile_function_of(profile, frame + frame->inline_depth);
	const struct profile_dso *dso = profile_dso_of(profile, frame);

	if (dso->kind == CODE_PSEUDO || dso->is_unknown)
		return PLACE_SCHEDULER;
	if (dso->kind == CODE_KERNEL)
		return !function || strstr(function->name, "schedule") ||
				       starts_with(function->name, "perf_")
			       ? PLACE_SCHEDULER
			       : PLACE_KERNEL;
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (starts_with(dso->name, runtimes[i]))
			return PLACE_RUNTIME;
	/* An interpreter's own code says less than the function that it runs. */
	return strstr(dso->name, "python") && dso->kind == CODE_USER ? PLACE_RUNTIME
								     : PLACE_PROGRAM;
}

static bool is_waker_marker(const struct profile *profile, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(profile, id);

	return profile_dso_of(profile, frame)->kind == CODE_PSEUDO &&
	       frame->function != PROFILE_NONE &&
	       strcmp(profile_function_of(profile, frame)->name, WOKEN_BY_FRAME) == 0;
}

static bool has_state(const struct label_set *set, const char *state)
{
	return strcmp(label_string(set, LABEL_STATE, ""), state) == 0;
}

void profile_place_waits(struct profile *profile)
{
	const struct stack_node *nodes = profile->stacks.nodes.items;

	array_for (row, &profile->rows) {
		const struct label_set *labels = profile_labels_of(profile, row);
		enum place_rank best = PLACE_SCHEDULER;

		if (!label_set_is_wait(labels) || has_state(labels, STATE_RUNNABLE) ||
		    has_state(labels, STATE_PREEMPTED))
			continue;
		for (uint32_t stack = row->stack; stack != STACK_ROOT;
		     stack = nodes[stack].caller) {
			enum place_rank rank = rank_of(profile, nodes[stack].frame);

			/* The frames so far were the waker's. */
			if (is_waker_marker(profile, nodes[stack].frame))
				best = PLACE_SCHEDULER;
			if (rank > best) {
				best = rank;
				row->leaf = nodes[stack].frame;
			}
		}
	}
}

struct row_wait {
	uint64_t key, length;
};

static uint64_t wait_key(uint32_t group, uint32_t site)
{
	return (uint64_t)group << 32 | site;
}

static int compare_waits(const void *first, const void *second)
{
	const struct row_wait *a = first, *b = second;

	return COMPARE(a->key, b->key) ?: COMPARE(a->length, b->length);
}

typedef ARRAY(struct row_wait) row_wait_list;

static bool list_waits(row_wait_list *waits, const struct query *query)
{
	const struct profile *profile = query->profile;
	SCOPED_FREE bool *is_taken = calloc(profile->rows.count + 1, sizeof *is_taken);
	uint64_t previous_end = 0;

	if (!is_taken)
		return false;
	for (size_t i = 0;
	     i < (query->options.subset ? query->options.subset->count : profile->rows.count);
	     i++) {
		uint32_t row = query->options.subset ? query->options.subset->items[i] : i;

		is_taken[row] =
			label_set_is_wait(profile_labels_of(profile, &profile->rows.items[row]));
	}
	array_for (sample, &profile->samples) {
		const struct profile_row *row = &profile->rows.items[sample->row];

		if (!is_taken[sample->row])
			continue;
		struct row_wait wait = { wait_key(group_of(&query->groups, row),
						  query->sites.self_site_by_leaf.items[row->leaf]),
					 sample->weight };
		struct row_wait *last = waits->count ? &waits->items[waits->count - 1] : NULL;

		if (last && last->key == wait.key &&
		    previous_end == sample->time - sample->weight &&
		    has_state(profile_labels_of(profile, row), STATE_RUNNABLE))
			last->length += wait.length;
		else if (!array_push(waits, wait))
			return false;
		previous_end = sample->time;
	}
	return true;
}

bool wait_summary_build(struct wait_summary *summary, const struct query *query)
{
	row_wait_list waits = { 0 };
	bool ok = list_waits(&waits, query);

	array_sort(&waits, compare_waits);
	for (size_t first = 0, end = 0; ok && first < waits.count; first = end) {
		const struct row_wait *own = &waits.items[first];

		while (end < waits.count && waits.items[end].key == own->key)
			end++;
		size_t count = end - first;
		union map_value *slot = map_insert(&summary->by_row, own->key);

		/* Percentiles are by nearest rank, so each is the length of a real wait. */
		ok = slot && array_push(&summary->list,
					(struct wait_lengths){ count, own[(count - 1) / 2].length,
							       own[(count * 99 - 1) / 100].length,
							       own[count - 1].length });
		if (ok)
			slot->number = summary->list.count - 1;
	}
	array_free(&waits);
	return ok;
}

struct wait_lengths wait_summary_of(const struct wait_summary *summary, const struct query_row *row)
{
	const union map_value *slot = map_find(&summary->by_row, wait_key(row->group, row->site));

	return slot ? summary->list.items[slot->number] : (struct wait_lengths){ 0 };
}

void wait_summary_free(struct wait_summary *summary)
{
	map_free(&summary->by_row);
	array_free(&summary->list);
}
