#include "capture/auxtrace/tracing.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/auxtrace/area.h"
#include "capture/auxtrace/tracer.h"
#include "capture/records.h"

enum { IDS_PER_INDEX = 2000 };

struct aux_channel {
	struct ring ring;
	struct aux_area area;
	ARRAY(struct counter) writers;
	bool was_truncated;
};

struct aux_tracing {
	const struct record_options *options;
	const struct event_plan *plan;
	const struct ring_set *rings;
	enum tracer tracer;
	ARRAY(struct aux_channel) channels;
	struct buffer description;
	int epoll_fd;
	uint64_t gaps;
};

static const struct planned_event *event_of(const struct aux_tracing *aux,
					    const struct counter *counter)
{
	return &aux->plan->events.items[counter->event];
}

static bool fail_to_map(const struct aux_options *options, struct reel_error *err)
{
	fail_errno(err, "cannot map an AUX area of %s", describe_size(options->area_bytes).text);
	if (err->errnum == EPERM)
		return advise(err, "it is locked memory: ask for less with -m ,SIZE, or raise "
				   "'ulimit -l' or the sysctl kernel.perf_event_mlock_kb");
	return err->errnum == ENOMEM ? advise(err, "ask for less with -m ,SIZE") : false;
}

static bool map_channel(struct aux_tracing *aux, struct aux_channel *channel, int counter_fd,
			struct reel_error *err)
{
	const struct aux_options *options = &aux->options->aux;
	size_t page = sysconf(_SC_PAGESIZE);
	int fd = fcntl(counter_fd, F_DUPFD_CLOEXEC, 3);

	if (fd < 0 || !ring_map(&channel->ring, fd, MAX(AUX_DATA_RING_SIZE, page), false))
		return fail_to_map(options, err);
	struct perf_event_mmap_page *header = channel->area.header = channel->ring.header;

	header->aux_offset = page + channel->ring.size;
	header->aux_size = channel->area.size = options->area_bytes;
	/* Mapping the area read-only selects overwrite mode. */
	void *data = mmap(NULL, header->aux_size,
			  PROT_READ | (options->takes_snapshots ? 0 : PROT_WRITE), MAP_SHARED, fd,
			  header->aux_offset);
	if (data == MAP_FAILED)
		return fail_to_map(options, err);
	channel->area.data = data;

	/* Edge-triggered, because an event whose thread has exited reports POLLHUP for ever, while
	 * other events still write to its area. */
	struct epoll_event interest = { .events = EPOLLIN | EPOLLET };
	return epoll_ctl(aux->epoll_fd, EPOLL_CTL_ADD, fd, &interest) == 0 ||
	       fail_errno(err, "cannot watch an AUX area");
}

static struct aux_channel *add_channel(struct aux_tracing *aux, const struct counter *owner,
				       struct reel_error *err)
{
	size_t index = aux->channels.count;

	if (!array_extend(&aux->channels, index + 1)) {
		fail_no_memory(err);
		return NULL;
	}
	struct aux_channel *channel = &aux->channels.items[index];

	channel->ring.fd = -1;
	channel->area.unit = tracer_entry_size(aux->tracer);
	channel->area.index = index;
	channel->area.tid = owner->tid;
	channel->area.cpu = owner->cpu;
	return map_channel(aux, channel, owner->fd, err) ? channel : NULL;
}

static bool connect_counter(struct aux_tracing *aux, const struct counter *counter,
			    struct reel_error *err)
{
	struct aux_channel *shared = NULL;

	array_for (channel, &aux->channels)
		if (counter->cpu >= 0 && channel->area.cpu == counter->cpu)
			shared = channel;
	if (shared && ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, shared->ring.fd) != 0)
		return fail_errno(err, "cannot connect the event %s to its AUX area",
				  event_of(aux, counter)->spec.name);
	struct aux_channel *channel = shared ?: add_channel(aux, counter, err);

	return channel && (array_push(&channel->writers, *counter) || fail_no_memory(err));
}

static bool describe(struct aux_tracing *aux, struct reel_error *err)
{
	const struct aux_channel *first = aux->channels.items;
	SCOPED_PMU(pmu);

	if (!aux->channels.count)
		return fail(err, REEL_UNSUPPORTED, "there is no thread or CPU to trace");
	const struct planned_event *event = event_of(aux, first->writers.items);
	struct auxtrace_setup setup = {
		.pmu = &pmu,
		.header = first->ring.header,
		.filter = event->spec.filter,
		.takes_snapshots = aux->options->aux.takes_snapshots,
		.is_cpu_wide = event->is_cpu_wide,
		.is_per_cpu = first->area.cpu >= 0,
	};

	if (!pmu_open(&pmu, &aux->options->sources, event->spec.pmu))
		return fail_errno(err, "cannot read the PMU %s", event->spec.pmu);
	put_auxtrace_info(&aux->description, &setup);
	return buffer_check(&aux->description, err);
}

static bool connect_all(struct aux_tracing *aux, const struct counter_set *counters,
			struct reel_error *err)
{
	if ((aux->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
		return fail_errno(err, "cannot watch an AUX area");
	array_for (counter, &counters->list) {
		if (event_of(aux, counter)->ring != RING_AUX)
			continue;
		aux->tracer = tracer_of(event_of(aux, counter)->spec.pmu);
		if (!connect_counter(aux, counter, err))
			return false;
	}
	return describe(aux, err);
}

struct aux_tracing *aux_open(const struct counter_set *counters,
			     const struct record_options *options, struct reel_error *err)
{
	struct aux_tracing *aux = NEW(struct aux_tracing, err);

	if (!aux)
		return NULL;
	aux->options = options;
	aux->plan = counters->plan;
	aux->rings = counters->rings;
	if (connect_all(aux, counters, err))
		return aux;
	aux_close(aux);
	return NULL;
}

void aux_close(struct aux_tracing *aux)
{
	if (!aux)
		return;
	array_for (channel, &aux->channels) {
		if (channel->area.data)
			munmap((void *)channel->area.data, channel->area.size);
		ring_close(&channel->ring);
		array_free(&channel->writers);
	}
	array_free(&aux->channels);
	buffer_free(&aux->description);
	close_fd(&aux->epoll_fd);
	free(aux);
}

/* Appends ID_INDEX records, which map each id to its area, CPU and thread. */
static void put_id_index(struct buffer *b, const struct aux_channel *channel)
{
	for (size_t first = 0; first < channel->writers.count; first += IDS_PER_INDEX) {
		size_t count = MIN(channel->writers.count - first, IDS_PER_INDEX);
		size_t start = record_begin(b, RECORD_ID_INDEX, 0);

		put_u64(b, count);
		for (size_t i = first; i < first + count; i++) {
			const struct counter *counter = &channel->writers.items[i];

			put_u64(b, counter->id);
			put_u64(b, channel->area.index);
			put_u64(b, (int64_t)counter->cpu);
			put_u64(b, (int64_t)counter->tid);
		}
		record_end(b, start);
	}
}

void put_aux_preamble(struct buffer *b, const struct aux_tracing *aux,
		      const struct record_layout *layout)
{
	/* perf fails on an id that the file does not list. */
	if (!layout->merges_ids)
		array_for (channel, &aux->channels)
			put_id_index(b, channel);
	put_bytes(b, aux->description.data, aux->description.size);
}

int aux_wake_fd(const struct aux_tracing *aux)
{
	return aux->epoll_fd;
}

/* An event that the user has disabled stays disabled. */
static void enable_writers(const struct aux_tracing *aux, const struct aux_channel *channel,
			   bool on)
{
	array_for (writer, &channel->writers)
		if (!event_of(aux, writer)->is_disabled)
			ioctl(writer->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static unsigned count_truncations(const uint8_t *records, size_t size)
{
	enum { FLAGS_OFFSET = RECORD_HEADER_SIZE + 16 };
	unsigned count = 0;

	records_for (record, records, size)
		count += record.type == RECORD_AUX &&
			 load_u64(record.bytes + FLAGS_OFFSET, false) & PERF_AUX_FLAG_TRUNCATED;
	return count;
}

static bool submit(struct buffer *trace, struct aux_trace_sink trace_sink, struct reel_error *err)
{
	return buffer_check(trace, err) &&
	       (!trace->size || trace_sink.take(trace_sink.context, trace, err));
}

static bool drain_channel(struct aux_tracing *aux, struct aux_channel *channel,
			  struct buffer *records, struct aux_trace_sink trace_sink,
			  struct reel_error *err)
{
	size_t before = records->size;
	SCOPED_BUFFER trace = { 0 };

	ring_read_all(&channel->ring, records);
	unsigned truncations = records->size > before ? count_truncations(records->data + before,
									  records->size - before)
						      : 0;

	if (!aux->options->aux.takes_snapshots)
		aux_area_drain(&channel->area, tracer_reference(aux->tracer), &trace);
	/* The kernel disables an event whose area is full. The AUX record that reports this may be
	 * lost, or may arrive before the event is disabled. So the events are also re-enabled after
	 * any trace data, and again on the next pass. */
	if (truncations || trace.size || channel->was_truncated)
		enable_writers(aux, channel, true);
	channel->was_truncated = truncations;
	aux->gaps += truncations;
	return submit(&trace, trace_sink, err);
}

bool aux_drain(struct aux_tracing *aux, struct buffer *records, struct aux_trace_sink trace_sink,
	       struct reel_error *err)
{
	struct epoll_event ready[64];

	while (epoll_wait(aux->epoll_fd, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;
	array_for (channel, &aux->channels)
		if (!drain_channel(aux, channel, records, trace_sink, err))
			return false;
	return true;
}

bool aux_snapshot(struct aux_tracing *aux, struct aux_trace_sink trace_sink, struct reel_error *err)
{
	bool ok = true;

	/* Disable every event first, so that the snapshot shows the same moment on all CPUs. */
	array_for (channel, &aux->channels)
		enable_writers(aux, channel, false);
	array_for (channel, &aux->channels) {
		SCOPED_BUFFER trace = { 0 };

		aux_area_snapshot(&channel->area, aux->options->aux.snapshot_bytes,
				  tracer_reference(aux->tracer), &trace);
		enable_writers(aux, channel, true);
		ok = ok && submit(&trace, trace_sink, err);
	}
	return ok;
}

void aux_warn_of_gaps(const struct aux_tracing *aux)
{
	uint64_t size = aux->options->aux.area_bytes;
	bool may_grow = ring_set_larger_size(aux->rings, size, aux->channels.count);

	if (aux->gaps)
		notify(&aux->options->notices, NOTICE_WARNING,
		       "the AUX trace has %" PRIu64 " gaps, where its area of %s was full; "
		       "%senlarge the area with -m ,SIZE",
		       aux->gaps, describe_size(size).text,
		       may_grow ? "" : "raise 'ulimit -l', and ");
}
