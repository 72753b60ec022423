#include "process/replay.h"

#include "base/kernel_names.h"

struct replay_state {
	struct sample_id sample_id;
	struct buffer *out;
};

static void put_mapping(void *context, const struct mapping *mapping)
{
	struct replay_state *replay = context;
	const struct mapped_file *file = mapping->file;
	struct mmap_record mmap = {
		.pid = replay->sample_id.pid,
		.tid = replay->sample_id.tid,
		.start = mapping->start,
		.length = mapping->end - mapping->start,
		.file_offset = mapping->file_offset,
		.major = file->major,
		.minor = file->minor,
		.inode = file->inode,
		.generation = file->generation,
		.build_id = file->build_id,
		.protection = mapping->protection,
		.flags = mapping->flags,
		.path = file->path,
	};
	struct ksymbol_record ksymbol = {
		.address = mmap.start,
		.length = mmap.length,
		.kind = mapping->flags,
		.name = file->path,
	};
	struct sample_id sample_id = replay->sample_id;

	/* This moment is what aligns a jitdump's clock with the recording's. */
	if (path_is_jitdump(file->path))
		sample_id.time = mapping->time;
	if (file->kind == MAPPED_KERNEL && !mmap.start && mapping->end == UINT64_MAX)
		mmap.length = 0;
	if (file->kind == MAPPED_KSYMBOL)
		put_ksymbol_record(replay->out, &ksymbol, &sample_id);
	else
		put_mmap_record(replay->out, &mmap, &sample_id);
}

static void put_task(struct replay_state *replay, const struct task *task)
{
	const struct thread *thread = task->thread;
	bool is_leader = thread->tid == thread->pid;
	struct task_record fork = {
		.pid = thread->pid,
		.tid = thread->tid,
		.parent_pid = is_leader ? task->parent_pid : thread->pid,
		.parent_tid = is_leader ? task->parent_tid : thread->pid,
		.time = replay->sample_id.time,
	};
	struct comm_record comm = { .pid = thread->pid, .tid = thread->tid, .name = thread->comm };

	if (!thread->is_named)
		return;
	replay->sample_id.tid = thread->tid;
	put_task_record(replay->out, RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, &fork,
			&replay->sample_id);
	put_comm_record(replay->out, &comm, &replay->sample_id);
}

/* The leader comes first even if it has exited, because perf attaches the maps to it. */
static void put_process(struct replay_state *replay, const struct process *process,
			const struct task *leader)
{
	replay->sample_id.pid = process->pid;
	if (leader)
		put_task(replay, leader);
	for (const struct task *task = process->tasks; task; task = task->next)
		if (task != leader && !task->has_exited)
			put_task(replay, task);
	replay->sample_id.tid = process->pid;
	if (process->cmdline) {
		struct mmap_record mmap = cmdline_mmap(process->pid, process->cmdline->path);

		put_mmap_record(replay->out, &mmap, &replay->sample_id);
	}
	if (process->maps)
		mappings_visit(process->maps->top, put_mapping, replay);
}

void process_table_replay(const struct process_table *table, const struct sample_id *sample_id,
			  struct buffer *out)
{
	struct replay_state replay = { .sample_id = *sample_id, .out = out };

	replay.sample_id.pid = -1;
	replay.sample_id.tid = 0;
	if (table->kernel) {
		mappings_visit(table->kernel->fallback, put_mapping, &replay);
		mappings_visit(table->kernel->top, put_mapping, &replay);
	}
	map_for (entry, &table->processes) {
		const struct process *process = entry->value.pointer;

		if (process->living)
			put_process(&replay, process,
				    process_table_find(table, process->pid, process->pid));
	}
}
