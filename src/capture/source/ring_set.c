#include "capture/source/ring_set.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "capture/source/stack_size.h"
#include "events/open_errors.h"
#include "events/privilege.h"
#include "events/syscall.h"

/* By default this total is divided among the rings, and each is clamped to the next two. */
#define DEFAULT_TOTAL_SIZE (32 * MIB)
#define MAX_DEFAULT_RING_SIZE (16 * MIB)
#define MIN_DEFAULT_RING_SIZE (2 * MIB)
/* Rings that bound the stack copies of live unwinding may grow to these. */
#define LIVE_TOTAL_SIZE (512 * MIB)
#define MAX_LIVE_RING_SIZE (32 * MIB)
/* Threads can far outnumber CPUs, and most of them are idle. */
#define MIN_THREAD_RING_SIZE (128 * KIB)
/* The default rings take at most 1/N of physical memory, whatever the CPU count. */
#define MEMORY_DIVISOR 64
#define SIDEBAND_RING_SIZE (512 * KIB)
#define COUNTS_RING_SIZE (512 * KIB)
/* When a ring is drained at these watermarks, its data is still in the CPU cache. The second halves
 * the wakeups of a ring that will not miss the room. */
#define WAKEUP_WATERMARK (512 * KIB)
#define LARGE_RING_WATERMARK MIB
/* Live samples are large but mostly unused, so a wakeup is worth more of them. */
#define LIVE_WAKEUP_WATERMARK (8 * MIB)

#define UNUSED_KEY UINT64_MAX

/* What must fit in locked memory. */
struct ring_demand {
	const struct event_plan *plan;
	const int_list *cpus;
	size_t thread_rings[RING_KINDS], counts_rings, aux_areas;
	bool samples_are_fixed, aux_is_fixed;
};

static uint64_t page_size(void)
{
	return sysconf(_SC_PAGESIZE);
}

static uint64_t round_down_pow2(uint64_t value)
{
	return UINT64_C(1) << (63 - __builtin_clzll(value | 1));
}

static uint64_t size_of(const struct ring_set *rings, enum ring_kind kind)
{
	return kind == RING_SIDEBAND ? rings->sizes.sideband : rings->sizes.samples;
}

static uint64_t ring_key(enum ring_kind kind, int32_t tid, int cpu)
{
	return (uint64_t)kind << 32 | (uint32_t)(cpu >= 0 ? cpu : -tid);
}

static struct ring *find_ring(const struct ring_set *rings, enum ring_kind kind, uint64_t key)
{
	const union map_value *position = map_find(&rings->positions, key);

	return position ? &rings->of[kind].items[position->number] : NULL;
}

struct ring *ring_set_find(const struct ring_set *rings, enum ring_kind kind, int cpu)
{
	return find_ring(rings, kind, ring_key(kind, -1, cpu));
}

static uint64_t sample_watermark(const struct ring_set *rings)
{
	uint64_t size = rings->sizes.samples;
	uint64_t usual = rings->has_live_samples	 ? LIVE_WAKEUP_WATERMARK
			 : size >= MAX_DEFAULT_RING_SIZE ? LARGE_RING_WATERMARK
							 : WAKEUP_WATERMARK;

	return MIN(MAX(MIN(size / 4, usual), rings->options->io.flush_bytes), size / 2);
}

bool ring_set_holds_watermark(const struct ring_set *rings)
{
	uint64_t unread = 0;

	array_for (ring, &rings->of[RING_FORWARD])
		unread += ring_head(ring) - ring->tail;
	return unread >= sample_watermark(rings);
}

static int open_owner(const struct ring_set *rings, enum ring_kind kind, int cpu,
		      struct reel_error *err)
{
	const struct record_options *options = rings->options;
	struct planned_event owner = { .attr = dummy_attr() };

	/* Events can share a ring only if they share its clock and direction. */
	owner.attr.use_clockid = options->sampling.has_clock;
	owner.attr.clockid = options->sampling.clock;
	owner.attr.write_backward = kind == RING_BACKWARD;
	owner.attr.watermark = true;
	owner.attr.wakeup_watermark = kind == RING_SIDEBAND ? 1 : sample_watermark(rings);
	int fd = perf_event_open(&owner.attr, getpid(), cpu, -1, 0);

	if (fd < 0)
		fail_open(err, &owner, 0);
	return fd;
}

/* Maps a ring on a duplicate of `fd`. REEL_NO_MEMORY means that a smaller one may work. */
static bool add_ring(struct ring_set *rings, enum ring_kind kind, uint64_t key, int fd, int cpu,
		     uint64_t size, struct reel_error *err)
{
	ring_list *list = &rings->of[kind];
	struct ring ring = { .cpu = cpu };
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);

	if (own_fd < 0)
		return fail_open(err, &(struct planned_event){ .attr = dummy_attr() }, 0);
	bool is_mapped = ring_map(&ring, own_fd, size, kind == RING_BACKWARD);
	union map_value *position = is_mapped && array_reserve(list, list->count + 1)
					    ? map_insert(&rings->positions, key)
					    : NULL;

	if (position) {
		position->number = list->count;
		list->items[list->count++] = ring;
		rings->count++;
		return true;
	}
	error_set(err, REEL_NO_MEMORY, errno, REEL_NO_OFFSET, "cannot map a ring of %s",
		  describe_size(size).text);
	ring_close(&ring);
	return false;
}

static bool add_owned_ring(struct ring_set *rings, enum ring_kind kind, int cpu, uint64_t size,
			   struct reel_error *err)
{
	SCOPED_CLOSE int fd = open_owner(rings, kind, cpu, err);

	return fd >= 0 && add_ring(rings, kind, ring_key(kind, 0, cpu), fd, cpu, size, err);
}

static bool is_used(const struct event_plan *plan, enum ring_kind kind, int cpu)
{
	array_for (event, &plan->events)
		if (event->ring == kind && planned_event_runs_on(event, cpu))
			return true;
	return false;
}

static void close_rings(ring_list *list)
{
	array_for (ring, list)
		ring_close(ring);
	array_free(list);
}

/* Threads' rings and AUX areas can be mapped only once their events are open. Until then,
 * placeholders of the same size show whether they will fit. */
static bool add_placeholders(struct ring_set *rings, size_t count, uint64_t size,
			     struct reel_error *err)
{
	for (size_t i = 0; i < count && rings->spare_bytes != UINT64_MAX; i++)
		if (!add_owned_ring(rings, RING_AUX, -1, size, err))
			return false;
	return true;
}

static bool try_sizes(struct ring_set *rings, const struct ring_demand *demand,
		      struct reel_error *err)
{
	/* An AUX area's data ring is mapped by auxtrace/tracing.c. */
	_Static_assert(RING_AUX == RING_KINDS - 1, "this loop skips only RING_AUX");
	for (enum ring_kind kind = 0; kind < RING_AUX; kind++) {
		array_for (cpu, demand->cpus)
			if (is_used(demand->plan, kind, *cpu) &&
			    !add_owned_ring(rings, kind, *cpu, size_of(rings, kind), err))
				return false;
		if (!add_placeholders(rings, demand->thread_rings[kind], size_of(rings, kind), err))
			return false;
	}
	return add_placeholders(rings, demand->counts_rings, rings->sizes.counts, err) &&
	       add_placeholders(rings, demand->aux_areas, MAX(AUX_DATA_RING_SIZE, page_size()),
				err) &&
	       add_placeholders(rings, demand->aux_areas, rings->sizes.aux_area, err);
}

/* Halves the size that is furthest above its share: sideband, samples and AUX get 1:4:8. */
static bool shrink(struct ring_sizes *sizes, const struct ring_demand *demand)
{
	const struct {
		uint64_t *size, weight;
	} candidates[] = {
		{ &sizes->aux_area, demand->aux_is_fixed ? 0 : 1 },
		{ &sizes->samples, demand->samples_are_fixed ? 0 : 2 },
		{ &sizes->sideband, 8 },
		{ &sizes->counts, demand->counts_rings ? 8 : 0 },
	};
	uint64_t *chosen = NULL, heaviest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		uint64_t size = *candidates[i].size;

		if (size > page_size() && size * candidates[i].weight > heaviest) {
			heaviest = size * candidates[i].weight;
			chosen = candidates[i].size;
		}
	}
	if (chosen)
		*chosen /= 2;
	return chosen;
}

static uint64_t spare_after_mapping(const struct ring_set *rings)
{
	uint64_t spare = rings->spare_bytes;

	if (spare == UINT64_MAX)
		return spare;
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++)
		array_for (ring, &rings->of[kind])
			spare -= MIN(spare, ring->size + page_size());
	/* Sideband would shrink to make way for larger sample rings. */
	array_for (ring, &rings->of[RING_SIDEBAND])
		spare += ring->size - MIN(ring->size, rings->sizes.samples);
	return spare;
}

/* The user's other processes count against the locked-memory limit, so the sizes are found by
 * trial. */
static bool fit_sizes(struct ring_set *rings, const struct ring_demand *demand,
		      struct reel_error *err)
{
	while (!try_sizes(rings, demand, err)) {
		ring_set_close(rings);
		if (err->errnum == EPERM)
			rings->spare_bytes = 0;
		if (err->status != REEL_NO_MEMORY || !shrink(&rings->sizes, demand))
			return false;
	}
	rings->spare_bytes = spare_after_mapping(rings);
	close_rings(&rings->of[RING_AUX]);
	return true;
}

static bool advise_on_limit(struct reel_error *err, const char *alternative)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &limit);
	return advise(err,
		      "rings are locked memory: %sraise 'ulimit -l' (now %s) or the sysctl "
		      "kernel.perf_event_mlock_kb (now %" PRId64 ")",
		      alternative, describe_size(limit.rlim_cur).text, perf_sysctl("mlock_kb", 0));
}

/* Finds an -m that does fit, if there is one. */
static bool fail_to_fit(struct ring_set *rings, struct ring_demand demand, struct ring_sizes wanted,
			struct reel_error *err)
{
	SCOPED_BUFFER alternative = { 0 };
	struct reel_error ignored;
	int errnum = err->errnum;

	if (demand.aux_is_fixed)
		error_set(err, REEL_NO_MEMORY, errnum, REEL_NO_OFFSET, "cannot map AUX areas of %s",
			  describe_size(wanted.aux_area).text);
	else
		error_set(err, REEL_NO_MEMORY, errnum, REEL_NO_OFFSET, "cannot map rings of %s",
			  describe_size(rings->sizes.samples).text);
	if (errnum != EPERM)
		return advise(err, "ask for less with -m");
	rings->sizes = wanted;
	demand.samples_are_fixed = demand.aux_is_fixed = false;
	if (!fit_sizes(rings, &demand, &ignored))
		return advise_on_limit(err, "end your other recordings, or ");
	put_format(&alternative, "use -m %" PRIu64 "K", rings->sizes.samples / KIB);
	if (demand.aux_areas)
		put_format(&alternative, ",%" PRIu64 "K", rings->sizes.aux_area / KIB);
	put_text(&alternative, ", or ");
	return advise_on_limit(err, buffer_string(&alternative));
}

static size_t count_cpus(const struct planned_event *event, const int_list *cpus)
{
	size_t count = 0;

	array_for (cpu, cpus)
		count += planned_event_runs_on(event, *cpu);
	return count;
}

static bool measure_demand(struct ring_demand *demand, const struct event_target *target,
			   struct reel_error *err)
{
	task_list tasks = { 0 };
	bool ok = true;

	array_for (event, &demand->plan->events) {
		bool is_per_thread = planned_event_runs_on(event, -1);
		bool has_counts = event->counts_threads && event->attr.inherit;

		if ((is_per_thread || has_counts) && target->kind == TARGET_TASKS && !tasks.count)
			ok = ok && target_list_tasks(target, &tasks, err);
		size_t threads = MAX(tasks.count, 1);

		if (event->ring == RING_AUX)
			demand->aux_areas +=
				is_per_thread ? threads : count_cpus(event, &target->online);
		else if (is_per_thread)
			demand->thread_rings[event->ring] = threads;
		demand->counts_rings +=
			has_counts ? threads * count_cpus(event, &target->followed) : 0;
	}
	array_free(&tasks);
	return ok;
}

static struct ring_sizes wanted_sizes(const struct ring_demand *demand,
				      const struct event_target *target,
				      const struct record_options *options)
{
	size_t kinds = plan_uses_ring(demand->plan, RING_FORWARD) +
		       plan_uses_ring(demand->plan, RING_BACKWARD);
	size_t threads =
		MAX(demand->thread_rings[RING_FORWARD], demand->thread_rings[RING_BACKWARD]);
	size_t count = MAX((threads ?: target->cpus.count) * kinds, 1);
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * page_size();
	uint64_t share = MAX(DEFAULT_TOTAL_SIZE / count, threads ? 0 : MIN_DEFAULT_RING_SIZE);
	uint64_t for_stacks = MIN(
		round_down_pow2(2 * stack_size_wanted_ring(demand->plan)),
		MIN((threads ? DEFAULT_TOTAL_SIZE : LIVE_TOTAL_SIZE) / count, MAX_LIVE_RING_SIZE));
	uint64_t size = MIN(MAX(MIN(share, MAX_DEFAULT_RING_SIZE), for_stacks),
			    memory / MEMORY_DIVISOR / count);
	uint64_t usual =
		round_down_pow2(MAX(size, threads ? MIN_THREAD_RING_SIZE : WAKEUP_WATERMARK));
	uint64_t counts_share = round_down_pow2(DEFAULT_TOTAL_SIZE / MAX(demand->counts_rings, 1));
	uint64_t requested = options->io.ring_bytes;

	return (struct ring_sizes){
		.samples = requested ? round_down_pow2(MAX(requested, page_size()) * 2 - 1) : usual,
		.sideband = MAX(MIN(SIDEBAND_RING_SIZE, threads ? usual / 4 : usual), page_size()),
		.counts = MAX(MIN(COUNTS_RING_SIZE, counts_share), page_size()),
		.aux_area = options->aux.area_bytes,
	};
}

bool ring_set_open(struct ring_set *rings, const struct event_plan *plan,
		   const struct event_target *target, const struct record_options *options,
		   struct reel_error *err)
{
	struct ring_demand demand = {
		.plan = plan,
		.cpus = target->is_per_thread ? &target->online : &target->followed,
		.samples_are_fixed = options->io.ring_bytes,
		.aux_is_fixed = options->aux.area_bytes && !options->aux.has_default_area,
	};

	if (!measure_demand(&demand, target, err))
		return false;
	struct ring_sizes wanted = wanted_sizes(&demand, target, options);

	*rings = (struct ring_set){ .sizes = wanted,
				    .spare_bytes = locked_memory_limit(),
				    .has_live_samples = plan_unwinds_live(plan),
				    .options = options };
	if (!fit_sizes(rings, &demand, err))
		return err->status == REEL_NO_MEMORY && fail_to_fit(rings, demand, wanted, err);
	rings->sample_ring_size = rings->sizes.samples;
	return true;
}

bool ring_set_connect(struct ring_set *rings, const struct planned_event *event, int fd,
		      int32_t tid, int cpu, struct reel_error *err)
{
	enum ring_kind kind = event->ring;
	uint64_t key = ring_key(kind, tid, cpu);
	const struct ring *ring = find_ring(rings, kind, key);

	if (ring && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
		return true;
	/* Before Linux 6.2, a thread's hardware and software events cannot share a ring. */
	if (ring && (cpu >= 0 || errno != EINVAL))
		return fail_errno(err, "cannot connect the event %s to its ring", event->spec.name);
	for (uint64_t size = size_of(rings, kind); size >= page_size(); size /= 2) {
		if (cpu < 0 && add_ring(rings, kind, key, fd, cpu, size, err))
			return true;
		if (cpu >= 0 && add_owned_ring(rings, kind, cpu, size, err))
			return ring_set_connect(rings, event, fd, tid, cpu, err);
		if (err->status != REEL_NO_MEMORY)
			return false;
	}
	return advise_on_limit(err, "");
}

bool ring_set_add_counts(struct ring_set *rings, enum ring_kind kind, int fd, int32_t tid,
			 struct reel_error *err)
{
	ring_list *list = &rings->of[kind];

	if (!add_ring(rings, kind, UNUSED_KEY, fd, -1, rings->sizes.counts, err))
		return err->errnum == EPERM ? advise_on_limit(err, "")
					    : advise(err, "-s needs a ring for each event, thread "
							  "and CPU: choose fewer with -t or -C");
	list->items[list->count - 1].counted_tid = tid;
	return true;
}

/* These rings follow all that are looked up, which therefore keep their positions. */
void ring_set_remove_counts(struct ring_set *rings, int32_t tid)
{
	for (ring_list *list = rings->of; list < rings->of + RING_KINDS; list++) {
		size_t kept = 0;

		array_for (ring, list) {
			if (ring->counted_tid == tid)
				ring_close(ring);
			else
				list->items[kept++] = *ring;
		}
		list->count = kept;
	}
}

uint64_t ring_set_larger_size(const struct ring_set *rings, uint64_t size, size_t count)
{
	uint64_t spare = rings->spare_bytes / MAX(count, 1);

	return spare >= 3 * size ? 4 * size : spare >= size ? 2 * size : 0;
}

void ring_set_close(struct ring_set *rings)
{
	for (enum ring_kind kind = 0; kind < RING_KINDS; kind++)
		close_rings(&rings->of[kind]);
	map_free(&rings->positions);
}
