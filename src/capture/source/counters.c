#include "capture/source/counters.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "events/open.h"
#include "events/open_errors.h"
#include "format/sample.h"

static struct planned_event *event_of(const struct counter_set *counters,
				      const struct counter *counter)
{
	return &counters->plan->events.items[counter->event];
}

/* Searches the counters from index `first` on, newest first. */
static struct counter *find_from(const struct counter_set *counters, size_t first, size_t event,
				 int32_t tid, int cpu)
{
	for (size_t i = counters->list.count; i-- > first;) {
		struct counter *counter = &counters->list.items[i];

		if (counter->event == event && counter->tid == tid && counter->cpu == cpu &&
		    counter->role == COUNTER_SAMPLES)
			return counter;
	}
	return NULL;
}

struct counter *counters_find(const struct counter_set *counters, size_t event, int32_t tid,
			      int cpu)
{
	return find_from(counters, 0, event, tid, cpu);
}

/* Returns a leader_fd of -1 for a leader, and for a member whose leader is not open there. */
static struct event_location locate(const struct counter_set *counters, size_t first,
				    const struct counter *counter)
{
	size_t index = event_of(counters, counter)->spec.leader;
	const struct counter *leader =
		index == counter->event
			? NULL
			: find_from(counters, first, index, counter->tid, counter->cpu);

	return (struct event_location){ .tid = counter->tid,
					.cpu = counter->cpu,
					.leader_fd = leader ? leader->fd : -1 };
}

/* Reads the counter's own entry, which in a group is one of several. */
static struct read_value read_counter(const struct counter_set *counters,
				      const struct counter *counter)
{
	const struct perf_event_attr *attr = &event_of(counters, counter)->attr;
	uint8_t bytes[8 * KIB];
	ssize_t size = read(counter->fd, bytes, sizeof bytes);
	struct cursor cursor = cursor_over(bytes, MAX(size, 0), false);
	struct u64_array values = take_read_values(&cursor, attr);

	for (size_t i = 0; i < read_value_count(attr, &values); i++) {
		struct read_value own = read_value_at(attr, &values, i);

		if (own.id == counter->id)
			return own;
	}
	return (struct read_value){ 0 };
}

static bool set_up_counter(const struct planned_event *event, struct counter *counter,
			   struct reel_error *err)
{
	if (event->spec.filter &&
	    ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, event->spec.filter) != 0) {
		fail(err, REEL_INVALID, "the kernel rejects the filter '%s' for %s",
		     event->spec.filter, event->spec.name);
		return advise(err, "a tracepoint's fields are in events/SYSTEM/NAME/format, under "
				   "/sys/kernel/tracing");
	}
	if (ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id) != 0)
		return fail_errno(err, "cannot identify the event %s", event->spec.name);
	counter->listed_id = counter->id;
	return true;
}

static bool connect_counter(const struct counter_set *counters, struct counter *counter,
			    struct reel_error *err)
{
	const struct planned_event *event = event_of(counters, counter);

	python_program_attach(counters->python, event, counter->fd);
	return set_up_counter(event, counter, err) &&
	       (event->ring == RING_AUX || ring_set_connect(counters->rings, event, counter->fd,
							    counter->tid, counter->cpu, err));
}

/* What an offline CPU refuses is tried again when it comes online. */
static bool open_counter(struct counter_set *counters, struct counter counter, size_t first,
			 bool is_offline, struct reel_error *err)
{
	struct event_location place = locate(counters, first, &counter);

	if (event_of(counters, &counter)->spec.leader != counter.event && place.leader_fd < 0)
		return true;
	if (!array_reserve(&counters->list, counters->list.count + 1))
		return fail_no_memory(err);
	if (!open_event(counters->plan, counter.event, place, counters->notices, &counter.fd, err))
		return is_offline && (err->errnum == ENOENT || err->errnum == ENODEV);
	if (counter.fd < 0)
		return true;
	counters->list.items[counters->list.count] = counter;
	return connect_counter(counters, &counters->list.items[counters->list.count++], err);
}

/* The online CPUs come first, because the first to be opened decides the event's fallbacks. */
static bool open_on_each_cpu(struct counter_set *counters, size_t index, int32_t tid, size_t first,
			     struct reel_error *err)
{
	const struct planned_event *event = &counters->plan->events.items[index];
	/* An AUX area is too large to map in case a CPU comes online. */
	int sweeps = event->ring == RING_AUX ? 1 : 2;

	for (int sweep = 0; sweep < sweeps && event->is_cpu_wide == (tid < 0); sweep++) {
		array_for (cpu, event->cpus) {
			struct counter counter = { .event = index, .tid = tid, .cpu = *cpu };
			bool is_offline =
				*cpu >= 0 && !int_list_has(&counters->target->online, *cpu);

			if (is_offline == (sweep == 1) && planned_event_runs_on(event, *cpu) &&
			    !open_counter(counters, counter, first, is_offline, err))
				return false;
		}
	}
	return true;
}

static struct planned_event counting_copy(const struct event_plan *plan,
					  const struct counter *counter)
{
	struct planned_event copy = plan->events.items[counter->event];
	const struct perf_event_attr *leader = &plan->events.items[copy.spec.leader].attr;
	struct perf_event_attr *attr = &copy.attr;

	attr->disabled = true;
	attr->inherit = attr->inherit_stat = counter->role == COUNTER_COUNTS;
	attr->enable_on_exec = attr->inherit && leader->enable_on_exec;
	attr->sample_type &= SIDEBAND_FIELDS | PERF_SAMPLE_IDENTIFIER;
	attr->sample_period = attr->freq = attr->precise_ip = attr->pinned = attr->exclusive = 0;
	attr->branch_sample_type = attr->sample_regs_user = attr->sample_regs_intr = 0;
	attr->sample_stack_user = 0;
	return copy;
}

static bool open_copy(struct counter_set *counters, struct counter counter, enum counter_role role,
		      struct reel_error *err)
{
	counter.role = role;
	struct planned_event copy = counting_copy(counters->plan, &counter);
	struct event_location place = { .tid = counter.tid, .cpu = counter.cpu, .leader_fd = -1 };

	if (!array_reserve(&counters->list, counters->list.count + 1))
		return fail_no_memory(err);
	if ((counter.fd = open_as_planned(&copy, place)) < 0)
		return errno == ESRCH || fail_open(err, &copy, counter.tid);
	counters->list.items[counters->list.count] = counter;
	return set_up_counter(&copy, &counters->list.items[counters->list.count++], err) &&
	       (role != COUNTER_COUNTS ||
		ring_set_add_counts(counters->rings, copy.ring, counter.fd, counter.tid, err));
}

/* Copies the counters from index `first` on. */
static bool open_copies(struct counter_set *counters, size_t first, struct reel_error *err)
{
	for (size_t i = first, end = counters->list.count; i < end; i++) {
		struct counter counter = counters->list.items[i];
		const struct planned_event *event = event_of(counters, &counter);
		bool is_first = i == first || counters->list.items[i - 1].event != counter.event;

		if (!event->counts_threads || !event->attr.inherit)
			continue;
		if ((is_first && !open_copy(counters, counter, COUNTER_PREVENTS_SWAP, err)) ||
		    !open_copy(counters, counter, COUNTER_COUNTS, err))
			return false;
	}
	return true;
}

bool counters_open(struct counter_set *counters, int32_t tid, struct reel_error *err)
{
	size_t first = counters->list.count, sideband = counters->plan->sideband;

	/* Sideband is opened first, so that any thread that inherits an event has its FORK
	 * reported. */
	if (!open_on_each_cpu(counters, sideband, tid, first, err))
		return false;
	for (size_t index = 0; index < counters->plan->events.count; index++)
		if (index != sideband && !open_on_each_cpu(counters, index, tid, first, err))
			return false;
	return open_copies(counters, first, err);
}

static bool shares_group_with_aux(const struct event_plan *plan, const struct planned_event *event)
{
	array_for (member, &plan->events)
		if (member->spec.leader == event->spec.leader && member->ring == RING_AUX)
			return true;
	return false;
}

/* Members go first: one that the kernel has removed still points to its leader. */
void counters_close_cpu(struct counter_set *counters, int cpu)
{
	for (size_t i = counters->list.count; i-- > 0;) {
		struct counter *counter = &counters->list.items[i];
		const struct planned_event *event = event_of(counters, counter);

		if (counter->tid >= 0 || counter->cpu != cpu || event->spec.is_uncore ||
		    shares_group_with_aux(counters->plan, event))
			continue;
		counter->earlier_lost += read_counter(counters, counter).lost;
		close_fd(&counter->fd);
	}
}

bool counters_open_late(struct counter_set *counters, size_t index, int32_t tid, int cpu,
			struct counter **opened, struct reel_error *err)
{
	struct counter fresh = { .event = index, .tid = tid, .cpu = cpu };
	struct event_location place = locate(counters, 0, &fresh);
	struct planned_event event = counters->plan->events.items[index];

	*opened = NULL;
	if (shares_group_with_aux(counters->plan, &event))
		return fail(err, REEL_UNSUPPORTED, "AUX tracing cannot start during a recording");
	if (!array_reserve(&counters->list, counters->list.count + 1))
		return fail_no_memory(err);
	event.attr.disabled = true;
	event.attr.enable_on_exec = false;
	SCOPED_CLOSE int fd = fresh.fd = open_as_planned(&event, place);

	if (fd < 0)
		return errno == ESRCH || fail_open(err, &event, tid);
	if (!connect_counter(counters, &fresh, err))
		return false;
	fresh.fd = move_fd(&fd);
	if (tid < 0 && (*opened = counters_find(counters, index, tid, cpu)))
		fresh.earlier_lost = (*opened)->earlier_lost;
	else
		*opened = &counters->list.items[counters->list.count++];
	**opened = fresh;
	return true;
}

void counters_close_thread(struct counter_set *counters, int32_t tid)
{
	size_t kept = 0;

	array_for (counter, &counters->list) {
		if (counter->tid == tid)
			close(counter->fd);
		else
			counters->list.items[kept++] = *counter;
	}
	counters->list.count = kept;
	ring_set_remove_counts(counters->rings, tid);
}

void counters_close(struct counter_set *counters)
{
	while (counters->list.count) /* members first, as in counters_close_cpu() */
		close_fd(&counters->list.items[--counters->list.count].fd);
	array_free(&counters->list);
}

static void enable_counter(const struct counter *counter, bool on)
{
	if (counter->role != COUNTER_PREVENTS_SWAP)
		ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_start_late(const struct counter_set *counters, const struct counter *counter)
{
	enable_counter(counter, !event_of(counters, counter)->is_disabled);
}

/* Whether it was opened disabled, for the recorder to enable. */
static bool waits_for_start(const struct counter_set *counters, const struct counter *counter)
{
	size_t like = counter->role == COUNTER_COUNTS ? event_of(counters, counter)->spec.leader
						      : counter->event;
	const struct perf_event_attr *attr = &counters->plan->events.items[like].attr;

	return attr->disabled && !attr->enable_on_exec;
}

void counters_enable_inherited(const struct counter_set *counters)
{
	array_for (counter, &counters->list) {
		const struct planned_event *event = event_of(counters, counter);

		if (event->attr.inherit && !event->is_disabled && event->ring != RING_AUX &&
		    waits_for_start(counters, counter))
			enable_counter(counter, true);
	}
}

void counters_start(const struct counter_set *counters, bool starts_disabled)
{
	array_for (event, &counters->plan->events)
		event->is_disabled |=
			starts_disabled && event->attr.disabled && !event->attr.enable_on_exec;
	if (starts_disabled)
		return;
	array_for (counter, &counters->list)
		if (waits_for_start(counters, counter))
			enable_counter(counter, true);
	counters_enable_inherited(counters);
}

/* These go on while sampling is disabled. */
static bool reports_sideband(const struct counter_set *counters, const struct counter *counter)
{
	return counter->event == counters->plan->sideband ||
	       event_of(counters, counter)->attr.cgroup;
}

bool counters_set_enabled(const struct counter_set *counters, const char *name, bool on)
{
	bool found = false;

	array_for (counter, &counters->list) {
		if (reports_sideband(counters, counter) ||
		    (name && strcmp(name, event_of(counters, counter)->spec.name) != 0))
			continue;
		enable_counter(counter, on);
		event_of(counters, counter)->is_disabled = !on;
		found = true;
	}
	return found;
}

void counters_stop(const struct counter_set *counters)
{
	counters_set_enabled(counters, NULL, false);
	array_for (counter, &counters->list)
		if (reports_sideband(counters, counter))
			enable_counter(counter, false);
}

int counters_next_alive(struct counter_set *counters)
{
	for (; counters->first_alive < counters->list.count; counters->first_alive++) {
		const struct counter *counter = &counters->list.items[counters->first_alive];
		struct pollfd state = { .fd = counter->fd };

		if (counter->tid >= 0 && (poll(&state, 1, 0) <= 0 || !(state.revents & POLLHUP)))
			return counter->fd;
	}
	return -1;
}

void counters_read_lost(const struct counter_set *counters, uint64_t *lost)
{
	array_for (counter, &counters->list)
		if (event_of(counters, counter)->attr.read_format & PERF_FORMAT_LOST)
			lost[counter->event] +=
				counter->earlier_lost + read_counter(counters, counter).lost;
}
