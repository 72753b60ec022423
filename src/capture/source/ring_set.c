#include "capture/source/ring_set.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "events/open_errors.h"
#include "events/syscall.h"

/* By default this total is divided among the CPUs, and each ring is clamped to the next two. */
#define DEFAULT_TOTAL_SIZE (32 * MIB)
#define MAX_DEFAULT_RING_SIZE (16 * MIB)
#define MIN_DEFAULT_RING_SIZE (2 * MIB)
/* The default rings take at most 1/N of physical memory, whatever the CPU count. */
#define MEMORY_DIVISOR 64
#define SIDEBAND_RING_SIZE (512 * KIB)
/* When a ring is drained at this watermark, its data is still in the CPU cache. */
#define WAKEUP_WATERMARK (512 * KIB)

struct ring_sizes {
	uint64_t samples, sideband, flush;
};

static uint64_t round_down_pow2(uint64_t value)
{
	return UINT64_C(1) << (63 - __builtin_clzll(value | 1));
}

static uint64_t default_size(size_t ring_count, size_t page)
{
	uint64_t affordable =
		(uint64_t)sysconf(_SC_PHYS_PAGES) * page / MEMORY_DIVISOR / ring_count;
	uint64_t wanted = MIN(MAX(DEFAULT_TOTAL_SIZE / ring_count, MIN_DEFAULT_RING_SIZE),
			      MAX_DEFAULT_RING_SIZE);

	return round_down_pow2(MAX(MIN(wanted, affordable), WAKEUP_WATERMARK));
}

static uint32_t wakeup_watermark(enum ring_kind kind, const struct ring_sizes *sizes)
{
	uint64_t usual = MIN(sizes->samples / 4, WAKEUP_WATERMARK);

	return kind == RING_SIDEBAND ? 1 : MIN(MAX(usual, sizes->flush), sizes->samples / 2);
}

static bool is_used(const struct event_plan *plan, enum ring_kind kind, int cpu)
{
	array_for (event, &plan->events)
		if (event->ring == kind && planned_event_runs_on(event, cpu))
			return true;
	return false;
}

static bool add_ring(struct ring_set *rings, const struct event_plan *plan, enum ring_kind kind,
		     int cpu, const struct ring_sizes *sizes, struct reel_error *err)
{
	struct planned_event owner = { .attr = dummy_attr() };
	ring_list *list = &rings->of[kind];

	/* Events can share a ring only if they share its clock and direction. */
	owner.attr.use_clockid = plan->events.items[0].attr.use_clockid;
	owner.attr.clockid = plan->events.items[0].attr.clockid;
	owner.attr.write_backward = kind == RING_BACKWARD;
	owner.attr.watermark = true;
	owner.attr.wakeup_watermark = wakeup_watermark(kind, sizes);
	if (!array_push(list, (struct ring){ .fd = -1, .cpu = cpu }))
		return fail_no_memory(err);
	int fd = perf_event_open(&owner.attr, getpid(), cpu, -1, 0);
	if (fd < 0)
		return fail_open(err, &owner, 0);
	if (ring_map(&list->items[list->count - 1], fd,
		     kind == RING_SIDEBAND ? sizes->sideband : sizes->samples,
		     kind == RING_BACKWARD))
		return true;
	/* REEL_NO_MEMORY tells the caller that a smaller ring may work. */
	error_set(err, REEL_NO_MEMORY, errno, REEL_NO_OFFSET,
		  "cannot map a ring of %s for each CPU", describe_size(sizes->samples).text);
	return false;
}

static bool add_rings(struct ring_set *rings, const struct event_plan *plan,
		      const struct event_target *target, const struct ring_sizes *sizes,
		      struct reel_error *err)
{
	/* An AUX area's data ring is mapped by auxtrace/tracing.c. */
	_Static_assert(RING_AUX == RING_KINDS - 1, "this loop skips only RING_AUX");
	for (enum ring_kind kind = 0; kind < RING_AUX; kind++)
		array_for (cpu, &target->online)
			if (is_used(plan, kind, *cpu) &&
			    !add_ring(rings, plan, kind, *cpu, sizes, err))
				return false;
	rings->sample_ring_size = sizes->samples;
	return true;
}

static bool shrink(struct ring_sizes *sizes, bool samples_are_fixed, size_t page)
{
	bool sideband_first = samples_are_fixed || sizes->sideband > sizes->samples / 4;
	uint64_t *size =
		sideband_first && sizes->sideband > page ? &sizes->sideband : &sizes->samples;

	if (*size == page || (size == &sizes->samples && samples_are_fixed))
		return false;
	*size /= 2;
	return true;
}

static bool advise_on_size(struct reel_error *err)
{
	struct rlimit limit = { 0 };

	if (err->errnum != EPERM)
		return advise(err, "ask for less with -m");
	getrlimit(RLIMIT_MEMLOCK, &limit);
	return advise(
		err,
		"rings are locked memory: ask for less with -m, or raise 'ulimit -l' (now %s) or "
		"the sysctl kernel.perf_event_mlock_kb (now %" PRId64 ")",
		describe_size(limit.rlim_cur).text, perf_sysctl("mlock_kb", 0));
}

bool ring_set_open(struct ring_set *rings, const struct event_plan *plan,
		   const struct event_target *target, const struct record_io_options *io,
		   struct reel_error *err)
{
	size_t page = sysconf(_SC_PAGESIZE);
	size_t kinds = plan_uses_ring(plan, RING_FORWARD) + plan_uses_ring(plan, RING_BACKWARD);
	struct ring_sizes sizes = {
		.samples = io->ring_bytes ? round_down_pow2(MAX(io->ring_bytes, page) * 2 - 1)
					  : default_size(MAX(target->cpus.count * kinds, 1), page),
		.sideband = MAX(SIDEBAND_RING_SIZE, page),
		.flush = io->flush_bytes,
	};

	/* The user's other processes count against the locked-memory limit, so find the size by
	 * trial. */
	while (!add_rings(rings, plan, target, &sizes, err)) {
		ring_set_close(rings);
		if (err->status != REEL_NO_MEMORY)
			return false;
		if (!shrink(&sizes, io->ring_bytes, page))
			return advise_on_size(err);
	}
	return true;
}

static int compare_cpu_to_ring(const void *cpu, const void *ring)
{
	return COMPARE(*(const int *)cpu, ((const struct ring *)ring)->cpu);
}

const struct ring *ring_set_find(const struct ring_set *rings, enum ring_kind kind, int cpu)
{
	const ring_list *list = &rings->of[kind];

	return bsearch(&cpu, list->items, list->count, sizeof *list->items, compare_cpu_to_ring);
}

void ring_set_close(struct ring_set *rings)
{
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
		array_for (ring, &rings->of[kind])
			ring_close(ring);
		array_free(&rings->of[kind]);
	}
}
