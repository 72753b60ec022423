#include "capture/source/catch_up.h"

#include <sys/prctl.h>

#include "base/system.h"
#include "capture/records.h"
#include "capture/source/ring.h"
#include "capture/source/synthesize.h"
#include "events/syscall.h"

/* Of SIDEBAND_FIELDS, only the CPU follows the time. */
enum { TIME_FROM_END = 16 };

/* No system call reads perf's default clock, so this has the kernel write a record: the COMM of a
 * rename to the same name. */
static uint64_t read_perf_clock(void)
{
	struct perf_event_attr attr = dummy_attr();
	SCOPED(ring_close) struct ring ring = { .fd = -1 };
	SCOPED_BUFFER comm = { 0 };
	char name[16];

	attr.disabled = false;
	attr.comm = attr.sample_id_all = true;
	attr.sample_type = SIDEBAND_FIELDS;
	if (!ring_map(&ring, perf_event_open(&attr, 0, -1, -1, 0), sysconf(_SC_PAGESIZE), false) ||
	    prctl(PR_GET_NAME, name) != 0 || prctl(PR_SET_NAME, name) != 0)
		return 0;
	ring_read_all(&ring, &comm);
	return comm.size ? load_u64(comm.data + comm.size - TIME_FROM_END, false) : 0;
}

uint64_t read_event_clock(const struct sampling_options *sampling)
{
	return sampling->has_clock ? clock_ns(sampling->clock) : read_perf_clock();
}

static bool has_mapping(const struct process_table *table, const struct mmap_record *mmap)
{
	const struct mapping *mapping =
		address_space_find(process_table_maps(table, mmap->pid), mmap->start);

	/* /proc may have added " (deleted)" to the path. */
	return mapping && starts_with(mmap->path, mapping->file->path);
}

static bool is_known(const struct process_table *table, const struct record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record fork;
	const struct task *task;

	if (record->type == RECORD_MMAP2 && mmap_decode(record, &mmap))
		return has_mapping(table, &mmap);
	if (record->type == RECORD_FORK && task_decode(record, &fork))
		return process_table_find(table, fork.pid, fork.tid);
	if (record->type != RECORD_COMM || !comm_decode(record, &comm))
		return false;
	task = process_table_find(table, comm.pid, comm.tid);
	return task && strcmp(task->thread->comm, comm.name) == 0;
}

void put_missed_sideband(struct buffer *out, const task_list *tasks,
			 const struct process_table *table, const struct perf_event_attr *sideband,
			 uint64_t time)
{
	SCOPED_BUFFER present = { 0 };

	put_running_tasks(&present, tasks, sideband);
	out->failed |= present.failed;
	records_for (record, present.data, present.failed ? 0 : present.size) {
		if (is_known(table, &record))
			continue;
		store_u64(record_editable(&record) + record.size - TIME_FROM_END, time, false);
		put_bytes(out, record.bytes, record.size);
	}
}
