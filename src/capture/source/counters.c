#include "capture/source/counters.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "events/open.h"

static struct planned_event *event_of(const struct counter_set *counters,
				      const struct counter *counter)
{
	return &counters->plan->events.items[counter->event];
}

/* Searches the counters from index `first` on, which all belong to one thread. */
static int find_fd(const struct counter_set *counters, size_t first, size_t event, int cpu)
{
	for (size_t i = counters->list.count; i-- > first;)
		if (counters->list.items[i].event == event && counters->list.items[i].cpu == cpu)
			return counters->list.items[i].fd;
	return -1;
}

static bool connect_counter(const struct counter_set *counters, struct counter *counter,
			    struct reel_error *err)
{
	const struct planned_event *event = event_of(counters, counter);
	const struct ring *ring =
		event->ring == RING_AUX ? NULL
					: ring_set_find(counters->rings, event->ring, counter->cpu);

	if (event->spec.filter &&
	    ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, event->spec.filter) != 0) {
		fail(err, REEL_INVALID, "the kernel rejects the filter '%s' for %s",
		     event->spec.filter, event->spec.name);
		return advise(err, "a tracepoint's fields are in events/SYSTEM/NAME/format, under "
				   "/sys/kernel/tracing");
	}
	if ((ring && ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0) ||
	    ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id) != 0)
		return fail_errno(err, "cannot connect the event %s to its ring", event->spec.name);
	return true;
}

static bool open_on_each_cpu(struct counter_set *counters, size_t index, int32_t tid, size_t first,
			     struct reel_error *err)
{
	const struct planned_event *event = &counters->plan->events.items[index];

	if (event->is_cpu_wide != (tid < 0))
		return true;
	array_for (cpu, event->cpus) {
		struct event_location place = { .tid = tid, .cpu = *cpu, .leader_fd = -1 };
		struct counter counter = { .event = index, .tid = tid, .cpu = *cpu };

		if (!planned_event_runs_on(event, *cpu))
			continue;
		if (event->spec.leader != index)
			place.leader_fd = find_fd(counters, first, event->spec.leader, *cpu);
		if (!array_reserve(&counters->list, counters->list.count + 1))
			return fail_no_memory(err);
		if (!open_event(counters->plan, index, place, counters->notices, &counter.fd, err))
			return false;
		if (counter.fd < 0)
			break;
		counters->list.items[counters->list.count] = counter;
		if (!connect_counter(counters, &counters->list.items[counters->list.count++], err))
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
}

void counters_close(struct counter_set *counters)
{
	array_for (counter, &counters->list)
		close(counter->fd);
	array_free(&counters->list);
}

static void enable_counter(const struct counter *counter, bool on)
{
	ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counters_start(const struct counter_set *counters, bool starts_disabled)
{
	/* A thread cloned during the first sweep can inherit the disabled state, so sweep twice. */
	for (int sweep = 0; sweep < 2 && !starts_disabled; sweep++) {
		array_for (counter, &counters->list) {
			const struct perf_event_attr *attr = &event_of(counters, counter)->attr;

			if (attr->disabled && !attr->enable_on_exec && (!sweep || attr->inherit))
				enable_counter(counter, true);
		}
	}
}

bool counters_set_enabled(const struct counter_set *counters, const char *name, bool on)
{
	bool found = false;

	array_for (counter, &counters->list) {
		if (counter->event == counters->plan->sideband ||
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
		if (counter->event == counters->plan->sideband)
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

/* With or without PERF_FORMAT_GROUP, the data ends with a (value, id, lost) triple per event. */
static uint64_t read_lost(const struct counter *counter)
{
	uint64_t words[1024];
	ssize_t count = read(counter->fd, words, sizeof words) / (ssize_t)sizeof *words;

	for (; count >= 3; count -= 3)
		if (words[count - 2] == counter->id)
			return words[count - 1];
	return 0;
}

void counters_read_lost(const struct counter_set *counters, uint64_t *lost)
{
	array_for (counter, &counters->list)
		if (event_of(counters, counter)->attr.read_format & PERF_FORMAT_LOST)
			lost[counter->event] += read_lost(counter);
}
