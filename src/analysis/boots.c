#include "analysis/boots.h"

/* perf stores no boot id. Its runs of one boot take their clock data at different moments, so it
 * differs a little. */
#define SAME_BOOT_NS NS_PER_SECOND

static bool add_unsorted(struct wall_clock *clock, const struct wall_clock *more)
{
	array_for (anchor, &more->anchors)
		if (!array_push(&clock->anchors, *anchor))
			return false;
	return true;
}

bool run_add_anchors(struct run *run, const struct wall_clock *clock)
{
	return add_unsorted(&run->wall_clock, clock);
}

static int compare_anchors(const void *first, const void *second)
{
	const struct clock_anchor *a = first, *b = second;

	return COMPARE(a->time, b->time) ?: COMPARE(a->wall, b->wall);
}

static void sort_anchors(struct wall_clock *clock)
{
	size_t kept = 0;

	array_sort(&clock->anchors, compare_anchors);
	array_for (anchor, &clock->anchors)
		if (!kept || anchor->time != clock->anchors.items[kept - 1].time)
			clock->anchors.items[kept++] = *anchor;
	clock->anchors.count = kept;
}

static bool share_a_clock(const struct run_info *a, const struct run_info *b)
{
	uint64_t gap =
		(a->clock.wall_ns - a->clock.clock_ns) - (b->clock.wall_ns - b->clock.clock_ns);

	if (a->clock.clock != b->clock.clock)
		return false;
	if (boot_id_is_known(&a->boot) && boot_id_is_known(&b->boot))
		return memcmp(&a->boot, &b->boot, sizeof a->boot) == 0;
	return a->host == b->host && gap + SAME_BOOT_NS < 2 * SAME_BOOT_NS;
}

/* A boot's records must stay in their order, so its merge time cannot go back. A step corrects the
 * wall clock, so it is the time before it that gives way, by running at half speed. */
static void make_monotonic(struct wall_clock *clock)
{
	for (size_t i = clock->anchors.count; i > 1; i--) {
		struct clock_anchor *later = &clock->anchors.items[i - 1], *earlier = later - 1;
		uint64_t least = (later->time - earlier->time + 1) / 2;

		earlier->wall = MIN(earlier->wall, later->wall - MIN(least, later->wall));
	}
}

static struct run *first_run_of_boot(const struct inputs *inputs, const struct run *run)
{
	struct run **first = inputs->runs.items;

	while (!share_a_clock(&(*first)->info, &run->info))
		first++;
	return *first;
}

bool inputs_align_clocks(struct inputs *inputs)
{
	bool all_have_clocks = true;

	array_for (run, &inputs->runs) {
		sort_anchors(&(*run)->wall_clock);
		all_have_clocks &= (*run)->info.has_clock;
		inputs->has_several_boots |=
			!share_a_clock(&(*run)->info, &inputs->runs.items[0]->info);
	}
	if (!(inputs->has_several_boots &= all_have_clocks))
		return true;
	array_for (run, &inputs->runs) {
		struct wall_clock *shared = &first_run_of_boot(inputs, *run)->boot_clock;

		(*run)->merge_clock = shared;
		if (!add_unsorted(shared, &(*run)->wall_clock))
			return false;
	}
	array_for (run, &inputs->runs) {
		sort_anchors(&(*run)->boot_clock);
		make_monotonic(&(*run)->boot_clock);
	}
	return true;
}

uint64_t run_time_before(const struct run *run, uint64_t now, uint64_t limit)
{
	if (!run->merge_clock)
		return limit;
	struct wall_segment segment = wall_clock_segment(run->merge_clock, now);
	uint64_t room = limit - MIN(wall_segment_convert(&segment, now), limit);

	/* Within a segment, the wall clock runs at less than twice the rate. */
	return now + MIN(room / 2, segment.last - now);
}
