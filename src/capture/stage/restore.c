#include "capture/stage/restore.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "capture/records.h"
#include "capture/source/proc.h"
#include "capture/source/synthesize.h"
#include "capture/stage/record_layout.h"

static bool add_pid(struct restore_snapshot *snapshot, int32_t pid)
{
	return map_find(&snapshot->is_listed, pid) ||
	       (map_insert(&snapshot->is_listed, pid) && array_push(&snapshot->pids, pid));
}

bool restore_prepare(struct restore_snapshot *snapshot, const struct process_table *table)
{
	map_for (entry, &table->processes) {
		const struct process *process = entry->value.pointer;

		if (snapshot->target_kind != TARGET_CPUS && process->living && process->pid > 0 &&
		    !add_pid(snapshot, process->pid))
			return false;
	}
	return true;
}

static bool add_children(struct restore_snapshot *snapshot, struct task_id parent)
{
	SCOPED_BUFFER children = { 0 };
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent.pid, parent.tid);
	read_file(AT_FDCWD, path, &children);
	for (char *text = (char *)buffer_string(&children); *text;)
		if (!add_pid(snapshot, take_proc_field(&text, 10)))
			return false;
	return true;
}

/* All children of a command are recorded. Those of an attached process may be older than the
 * recording, so they are left out. */
static bool list_tasks(struct restore_snapshot *snapshot, task_list *tasks)
{
	struct target_options options = { 0 };
	struct event_target target = { .options = &options, .kind = snapshot->target_kind };
	struct reel_error err;

	for (size_t listed = SIZE_MAX; listed != snapshot->pids.count;) {
		listed = snapshot->pids.count;
		target.descendants = snapshot->pids;
		if (!target_list_tasks(&target, tasks, &err))
			return false;
		array_for (task, tasks)
			if (target.kind == TARGET_COMMAND && !add_children(snapshot, *task))
				return false;
	}
	return true;
}

void restore_read(struct restore_snapshot *snapshot)
{
	task_list tasks = { 0 };

	if (list_tasks(snapshot, &tasks))
		put_running_tasks(&snapshot->records, &tasks, snapshot->sideband);
	else
		snapshot->records.failed = true;
	array_free(&tasks);
}

/* A thread that is only missing because it has exited since is not restored. */
static bool lacks_thread(const struct process_table *table, struct task_id id)
{
	const struct task *task = process_table_find(table, id.pid, id.tid);

	return (!task || !task->thread->is_named) && task_exists(id);
}

static bool lacks_name(const struct process_table *table, const struct comm_record *comm,
		       uint64_t read_after)
{
	const struct task *task = process_table_find(table, comm->pid, comm->tid);

	return task && task->comm_time <= read_after && strcmp(task->thread->comm, comm->name) != 0;
}

static bool lacks_mapping(const struct process_table *table, const struct mmap_record *mmap,
			  uint64_t read_after)
{
	const struct process *process = process_table_process(table, mmap->pid);

	if (!process)
		return task_exists((struct task_id){ .pid = mmap->pid, .tid = mmap->pid });
	const struct mapping *known = address_space_find(process->maps, mmap->start);

	/* /proc adds " (deleted)" to the path of a file that was unlinked since. */
	return process->living && (!known || (known->time <= read_after && mmap->inode &&
					      !starts_with(mmap->path, known->file->path)));
}

void put_missing_sideband(struct buffer *out, const struct buffer *present,
			  const struct process_table *table, uint64_t read_after, uint64_t time)
{
	struct task_record fork;
	struct comm_record comm;
	struct mmap_record mmap;
	bool is_new_thread = false; /* a thread's COMM and NAMESPACES follow its FORK */

	out->failed |= present->failed;
	records_for (record, present->data, out->failed ? 0 : present->size) {
		if (record.type == RECORD_FORK && task_decode(&record, &fork))
			is_new_thread = lacks_thread(
				table, (struct task_id){ .pid = fork.pid, .tid = fork.tid });
		bool is_missing = is_new_thread;

		if (record.type == RECORD_COMM && comm_decode(&record, &comm))
			is_missing |= lacks_name(table, &comm, read_after);
		else if (record.type == RECORD_MMAP2 && mmap_decode(&record, &mmap))
			is_missing = lacks_mapping(table, &mmap, read_after);
		if (is_missing)
			put_sideband_at(out, &record, time);
	}
}

void restore_free(struct restore_snapshot *snapshot)
{
	array_free(&snapshot->pids);
	map_free(&snapshot->is_listed);
	buffer_free(&snapshot->records);
}
