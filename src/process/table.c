#include "process/table.h"

#include <stdio.h>

#include "base/kernel_names.h"
#include "base/system.h"

enum { MIN_CHANGES_PER_WALK = 1024 };

/* Replaces *held. Either may be NULL. */
static void hold_cmdline(struct cmdline **held, struct cmdline *cmdline)
{
	if (cmdline)
		atomic_fetch_add_explicit(&cmdline->refcount, 1, memory_order_relaxed);
	if (*held && atomic_fetch_sub_explicit(&(*held)->refcount, 1, memory_order_acq_rel) == 1)
		free(*held);
	*held = cmdline;
}

void thread_put(struct thread *thread)
{
	if (!thread || atomic_fetch_sub_explicit(&thread->refcount, 1, memory_order_acq_rel) > 1)
		return;
	hold_cmdline(&thread->cmdline, NULL);
	free(thread);
}

/* If `name` is NULL, the thread gets perf's default comm. */
static struct thread *new_thread(int32_t pid, int32_t tid, const char *name, struct reel_error *err)
{
	char number[16];

	if (!name && pid == 0 && tid == 0)
		name = "swapper";
	if (!name)
		snprintf(number, sizeof number, ":%d", tid);
	size_t size = strlen(name ?: number) + 1;
	struct thread *thread = allocate(1, sizeof *thread + size, err);

	if (!thread)
		return NULL;
	atomic_init(&thread->refcount, 1);
	thread->pid = pid;
	thread->tid = tid;
	thread->is_named = name;
	memcpy(thread->comm, name ?: number, size);
	return thread;
}

static bool rename_task(struct task *task, const char *name, struct reel_error *err)
{
	struct thread *thread = new_thread(task->thread->pid, task->thread->tid, name, err);

	if (!thread)
		return false;
	thread->cgroup = task->thread->cgroup;
	hold_cmdline(&thread->cmdline, task->process->cmdline);
	thread_put(task->thread);
	task->thread = thread;
	return true;
}

bool task_set_cgroup(struct task *task, const struct cgroup *cgroup, struct reel_error *err)
{
	const struct thread *old = task->thread;

	if (old->cgroup == cgroup)
		return true;
	if (!rename_task(task, old->is_named ? old->comm : NULL, err))
		return false;
	task->thread->cgroup = cgroup;
	return true;
}

static void set_exited(struct process_table *table, struct task *task, bool exited, uint64_t time)
{
	table->exited += exited - task->has_exited;
	task->process->living -= exited - task->has_exited;
	task->has_exited = exited;
	task->exit_time = time;
}

static void remove_task(struct process_table *table, struct task *task)
{
	struct process *process = task->process;

	set_exited(table, task, false, 0);
	process->living--;
	map_remove(&table->tasks, thread_key(task->thread->pid, task->thread->tid));
	*task->link = task->next;
	if (task->next)
		task->next->link = task->link;
	thread_put(task->thread);
	free(task);
	if (process->tasks)
		return;
	map_remove(&table->processes, (uint32_t)process->pid);
	address_space_put(process->maps);
	hold_cmdline(&process->cmdline, NULL);
	free(process);
}

static bool join_process(struct process_table *table, struct task *task, int32_t pid)
{
	union map_value *slot = map_insert(&table->processes, (uint32_t)pid);

	if (!slot || (!slot->pointer && !(slot->pointer = calloc(1, sizeof *task->process)))) {
		map_remove(&table->processes, (uint32_t)pid);
		return false;
	}
	struct process *process = task->process = slot->pointer;

	process->pid = pid;
	process->living++;
	task->link = &process->tasks;
	task->next = process->tasks;
	if (task->next)
		task->next->link = &task->next;
	process->tasks = task;
	return true;
}

static struct task *add_task(struct process_table *table, int32_t pid, int32_t tid,
			     const char *name, struct reel_error *err)
{
	struct thread *thread = new_thread(pid, tid, name, err);
	union map_value *slot = map_insert(&table->tasks, thread_key(pid, tid));
	struct task *task = NEW(struct task, err);

	if (thread && slot && task && join_process(table, task, pid)) {
		task->thread = thread;
		hold_cmdline(&thread->cmdline, task->process->cmdline);
		return slot->pointer = task;
	}
	map_remove(&table->tasks, thread_key(pid, tid));
	thread_put(thread);
	free(task);
	fail_no_memory(err);
	return NULL;
}

struct task *process_table_get(struct process_table *table, int32_t pid, int32_t tid,
			       struct reel_error *err)
{
	return process_table_find(table, pid, tid) ?: add_task(table, pid, tid, NULL, err);
}

/* Adds the thread with this name, or renames it. */
static struct task *name_task(struct process_table *table, int32_t pid, int32_t tid,
			      const char *name, struct reel_error *err)
{
	struct task *task = process_table_find(table, pid, tid);

	if (!task)
		return add_task(table, pid, tid, name, err);
	return rename_task(task, name, err) ? task : NULL;
}

/* Removes the process's other threads, after an exec or when a pid is reused. */
static void de_thread(struct process_table *table, struct task *survivor)
{
	for (struct task *task = survivor->process->tasks, *next; task; task = next) {
		next = task->next;
		if (task != survivor)
			remove_task(table, task);
	}
	set_exited(table, survivor, false, 0);
}

/* For a process whose one thread is new, so that nothing else refers to it. */
static void start_with_cmdline(struct task *task, struct cmdline *cmdline)
{
	hold_cmdline(&task->process->cmdline, cmdline);
	hold_cmdline(&task->thread->cmdline, cmdline);
}

static bool apply_comm(struct process_table *table, const struct comm_record *comm, uint64_t time,
		       struct reel_error *err)
{
	struct task *task = name_task(table, comm->pid, comm->tid, comm->name, err);

	if (!task)
		return false;
	task->comm_time = time;
	if (comm->is_exec) {
		de_thread(table, task);
		address_space_put(MOVE(task->process->maps));
		start_with_cmdline(task, NULL);
		task->process->text = (struct program_text){ .is_awaited = true };
	}
	return true;
}

/* A synthesized FORK describes a thread that was already running, so it leaves the maps alone. */
static bool apply_fork(struct process_table *table, const struct task_record *fork,
		       bool is_synthesized, struct reel_error *err)
{
	struct task *parent = process_table_find(table, fork->parent_pid, fork->parent_tid);
	struct program_text parent_text =
		parent ? parent->process->text : (struct program_text){ 0 };
	bool has_name = parent && parent->thread->is_named;
	struct task *child =
		name_task(table, fork->pid, fork->tid, has_name ? parent->thread->comm : NULL, err);

	if (!child)
		return false;
	child->thread->cgroup = parent && !is_synthesized ? parent->thread->cgroup : NULL;
	child->parent_pid = fork->parent_pid;
	child->parent_tid = fork->parent_tid;
	child->start_time = is_synthesized ? 0 : fork->time;
	set_exited(table, child, false, 0);
	if (fork->pid != fork->tid || fork->pid == fork->parent_pid || is_synthesized)
		return true;
	de_thread(table, child);
	address_space_put(child->process->maps);
	child->process->maps = address_space_get(process_table_maps(table, fork->parent_pid));
	child->process->text = parent_text;
	const struct process *forker = process_table_process(table, fork->parent_pid);

	start_with_cmdline(child, forker ? forker->cmdline : NULL);
	return true;
}

void process_table_exit(struct process_table *table, int32_t pid, int32_t tid, uint64_t time)
{
	struct task *task = process_table_find(table, pid, tid);

	if (task)
		set_exited(table, task, true, time);
}

static bool apply_exit(struct process_table *table, const struct task_record *exit, uint64_t time)
{
	process_table_exit(table, exit->pid, exit->tid, time ?: exit->time);
	return true;
}

bool process_table_unmap(struct process_table *table, int32_t pid, uint64_t start, uint64_t end,
			 struct reel_error *err)
{
	struct process *process = process_table_process(table, pid);

	return !process ||
	       address_space_map(&table->editor, &process->maps,
				 &(struct mapping){ .start = start, .end = end }) ||
	       fail_no_memory(err);
}

static uint64_t end_of_range(uint64_t start, uint64_t length)
{
	return length > UINT64_MAX - start ? UINT64_MAX : start + length;
}

static enum mapped_kind kind_of_mmap(const struct mmap_record *mmap, uint16_t misc)
{
	if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL && mmap->pid != -1)
		return MAPPED_USER;
	return mmap_path_is_kernel_image(mmap->path) ? MAPPED_KERNEL : MAPPED_MODULE;
}

/* From Linux 6.4, a module's recorded size may cover other code, since only its text is at its
 * address. So it ends the mapping that it starts in, and itself ends where the next one starts. */
static bool fit_module(struct process_table *table, struct mapping *module)
{
	const struct mapping *under = address_space_find(table->kernel, module->start);
	uint64_t ignored = 0;

	if (under && under->file->kind != MAPPED_KERNEL &&
	    !address_space_map(&table->editor, &table->kernel,
			       &(struct mapping){ .start = module->start, .end = under->end }))
		return false;
	if (table->kernel)
		address_space_gap(table->kernel, module->start, &ignored, &module->end);
	return true;
}

static bool apply_mmap(struct process_table *table, enum mapped_kind kind,
		       const struct mmap_record *mmap, uint64_t time, struct reel_error *err)
{
	struct mapping mapping = {
		.start = mmap->start,
		.end = end_of_range(mmap->start, mmap->length),
		.file_offset = mmap->file_offset,
		.time = time,
		.protection = mmap->protection,
		.flags = mmap->flags,
	};
	struct address_space **space = &table->kernel;

	if (kind == MAPPED_USER) {
		if (!process_table_process(table, mmap->pid) &&
		    !process_table_get(table, mmap->pid, mmap->tid, err))
			return false;
		struct process *process = process_table_process(table, mmap->pid);

		if (program_text_is_moved_by(&process->text, mmap))
			return true;
		program_text_note(&process->text, mmap);
		space = &process->maps;
	}
	mapping.file = mapped_files_get(&table->files, kind, mmap, err);
	if (!mapping.file)
		return false;
	if (kind == MAPPED_MODULE && !fit_module(table, &mapping))
		return fail_no_memory(err);
	if (kind != MAPPED_KERNEL)
		return address_space_map(&table->editor, space, &mapping) || fail_no_memory(err);
	/* A recorder that cannot see kernel addresses writes an empty range. */
	if (!mmap->length)
		mapping.end = UINT64_MAX;
	return address_space_map_fallback(&table->editor, space, &mapping) || fail_no_memory(err);
}

static bool apply_cmdline(struct process_table *table, const struct mmap_record *mmap,
			  struct reel_error *err)
{
	struct process *process = process_table_process(table, mmap->pid);
	size_t size = strlen(mmap->path) + 1;

	if (!process)
		return true;
	struct cmdline *cmdline = allocate(1, sizeof *cmdline + size, err);

	if (!cmdline)
		return false;
	memcpy(cmdline->path, mmap->path, size);
	hold_cmdline(&process->cmdline, cmdline);
	for (struct task *task = process->tasks; task; task = task->next)
		if (!rename_task(task, task->thread->is_named ? task->thread->comm : NULL, err))
			return false;
	return true;
}

static bool apply_ksymbol(struct process_table *table, const struct ksymbol_record *ksymbol,
			  uint64_t time, struct reel_error *err)
{
	struct mmap_record mmap = {
		.pid = -1,
		.start = ksymbol->address,
		.length = ksymbol->length,
		.flags = ksymbol->kind,
		.path = ksymbol->name,
	};
	struct mapping gap = { .start = mmap.start, .end = end_of_range(mmap.start, mmap.length) };

	if (!ksymbol->removed)
		return apply_mmap(table, MAPPED_KSYMBOL, &mmap, time, err);
	return address_space_map(&table->editor, &table->kernel, &gap) || fail_no_memory(err);
}

static bool is_guest_record(const struct record *record)
{
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

bool process_table_apply(struct process_table *table, const struct record *record,
			 struct reel_error *err)
{
	struct comm_record comm;
	struct task_record task;
	struct mmap_record mmap;
	struct ksymbol_record ksymbol;

	switch (record->type) {
	case RECORD_COMM:
		if (comm_decode(record, &comm))
			return apply_comm(table, &comm, record->time, err);
		break;
	case RECORD_FORK:
		if (task_decode(record, &task))
			return apply_fork(table, &task, record->misc & PERF_RECORD_MISC_FORK_EXEC,
					  err);
		break;
	case RECORD_EXIT:
		if (task_decode(record, &task))
			return apply_exit(table, &task, record->time);
		break;
	case RECORD_MMAP:
	case RECORD_MMAP2:
		if (!mmap_decode(record, &mmap))
			break;
		if (cmdline_of_mmap(&mmap))
			return apply_cmdline(table, &mmap, err);
		return is_guest_record(record) ||
		       apply_mmap(table, kind_of_mmap(&mmap, record->misc), &mmap, record->time,
				  err);
	case RECORD_KSYMBOL:
		if (ksymbol_decode(record, &ksymbol))
			return apply_ksymbol(table, &ksymbol, record->time, err);
		break;
	default:
		return true;
	}
	return fail_corrupt(err, record->offset, "a record of type %u ends before its last field",
			    record->type);
}

static void remove_tasks(struct process_table *table, bool all, uint64_t exited_before)
{
	for (struct map_entry *entry = map_next(&table->tasks, NULL); entry;) {
		struct task *task = entry->value.pointer;

		if (all || (task->has_exited && task->exit_time < exited_before)) {
			/* Removal may pull a later entry into this slot. */
			remove_task(table, task);
			if (entry->key)
				continue;
		}
		entry = map_next(&table->tasks, entry);
	}
}

void process_table_reap_now(struct process_table *table, uint64_t before)
{
	if (table->exited) {
		remove_tasks(table, false, before);
		map_shrink(&table->tasks);
		map_shrink(&table->processes);
	}
	mapped_files_sweep(&table->files);

	size_t files = table->files.by_hash.count;
	size_t changes = MAX(MIN_CHANGES_PER_WALK, (table->tasks.count + files) / 4);

	table->next_reap = table->exited + changes;
	table->next_sweep = files + changes;
}

void process_table_reap(struct process_table *table, uint64_t before)
{
	if (table->exited >= table->next_reap || table->files.by_hash.count >= table->next_sweep)
		process_table_reap_now(table, before);
}

void process_table_init(struct process_table *table, const struct mapped_file_hooks *hooks)
{
	*table = (struct process_table){
		.next_reap = MIN_CHANGES_PER_WALK,
		.next_sweep = MIN_CHANGES_PER_WALK,
		.editor.random = hash_pair(clock_ns(CLOCK_MONOTONIC), (uintptr_t)table),
	};
	if (hooks)
		table->files.hooks = *hooks;
}

void process_table_clear(struct process_table *table)
{
	remove_tasks(table, true, 0);
	map_free(&table->tasks);
	map_free(&table->processes);
	mapped_files_sweep(&table->files);
}

void process_table_free(struct process_table *table)
{
	process_table_clear(table);
	address_space_put(MOVE(table->kernel));
	mapped_files_free(&table->files);
}
