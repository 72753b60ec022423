#include "query/self_time.h"

enum place_rank { PLACE_SCHEDULER, PLACE_KERNEL, PLACE_RUNTIME, PLACE_PROGRAM };

static enum place_rank rank_as_waiter(const struct profile *profile, uint32_t id)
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

/* With the perf trampoline, a Python function is JIT code. */
static enum place_rank rank_as_python(const struct profile *profile, uint32_t id)
{
	const struct profile_frame *frame = profile_frame(profile, id);

	return profile_dso_of(profile, frame)->kind == CODE_PYTHON ||
			       (frame->function != PROFILE_NONE &&
				starts_with(profile_function_of(profile, frame)->name, "py::"))
		       ? PLACE_PROGRAM
		       : PLACE_SCHEDULER;
}

typedef enum place_rank frame_ranking(const struct profile *profile, uint32_t id);

/* Makes the innermost frame of the highest rank the row's leaf, unless all have the lowest. */
static void move_leaf(const struct profile *profile, struct profile_row *row,
		      frame_ranking *rank_of)
{
	const struct stack_node *nodes = profile->stacks.nodes.items;
	enum place_rank best = PLACE_SCHEDULER;
	uint32_t leaf = row->leaf;

	for (uint32_t stack = row->stack; stack != STACK_ROOT; stack = nodes[stack].caller) {
		enum place_rank rank = rank_of(profile, nodes[stack].frame);

		/* The frames so far were the waker's. */
		if (is_waker_marker(profile, nodes[stack].frame)) {
			best = PLACE_SCHEDULER;
			leaf = row->leaf;
		}
		if (rank > best) {
			best = rank;
			leaf = nodes[stack].frame;
		}
	}
	row->leaf = leaf;
}

void profile_place_self_time(struct profile *profile, bool in_python)
{
	array_for (row, &profile->rows) {
		const struct label_set *labels = profile_labels_of(profile, row);
		bool is_wait = label_set_is_wait(labels);

		if (is_wait && (label_set_has_state(labels, STATE_RUNNABLE) ||
				label_set_has_state(labels, STATE_PREEMPTED)))
			continue;
		if (is_wait)
			move_leaf(profile, row, rank_as_waiter);
		if (in_python)
			move_leaf(profile, row, rank_as_python);
	}
}
