#include "capture/stage/proc_audit.h"

#include <sys/mman.h>

#include "base/kernel_names.h"
#include "base/system.h"
#include "capture/source/event_clock.h"
#include "capture/source/proc.h"
#include "capture/stage/corrections.h"
#include "format/python_frames.h"

/* A process that adds nothing can go stale only by what it has, so its audits grow rarer. */
#define FIRST_INTERVAL_NS (2 * NS_PER_SECOND)
#define BUSY_INTERVAL_NS (8 * NS_PER_SECOND)
#define MAX_INTERVAL_NS (512 * NS_PER_SECOND)
/* Under lasting overload, audits of every process must not add to it. */
#define FULL_INTERVAL_NS (5 * NS_PER_SECOND)

enum {
	INTERVAL_GROWTH = 4,
	/* An audit also starts once a process has added this much more than the audit would read.
	 * So the cost of audits is linear in the number of records. */
	MIN_ADDITIONS = 256,
	FILE_WEIGHT = 32, /* a mapped file may pin an fd and unwind tables */
};

/* Adjacent VMAs that are all executable, or all not. */
struct vma_range {
	uint64_t start, end;
	bool is_executable;
};

struct audited_process {
	struct task_id reader; /* a living thread, since a zombie leader shows no maps */
	ARRAY(struct vma_range) ranges;
	size_t vmas;
	bool has_maps, is_out_of_memory;
};

struct audit_job {
	struct io_job io;
	/* What is newer than this may have appeared after /proc was read. */
	uint64_t sideband_time;
	ARRAY(struct audited_process) processes;
	task_list tasks; /* the job leaves only those that are gone */
	bool is_full;
	struct restore_snapshot restore; /* of a full audit */
};

void proc_audit_count(struct process *process, const struct mapped_file *mapped_or_null)
{
	bool is_file = mapped_or_null && (mapped_or_null->inode || mapped_or_null->build_id.size);

	if (process)
		process->audit.additions += is_file ? FILE_WEIGHT : 1;
}

void proc_audit_reset(struct proc_audit *audit)
{
	struct audit_schedule fresh = { .last = clock_ns(CLOCK_MONOTONIC),
					.interval = BUSY_INTERVAL_NS * INTERVAL_GROWTH };

	map_for (entry, &audit->table->processes)
		((struct process *)entry->value.pointer)->audit = fresh;
}

static void add_vma(void *context, const struct mmap_record *vma)
{
	struct audited_process *process = context;
	struct vma_range range = { .start = vma->start,
				   .end = vma->start + vma->length,
				   .is_executable = vma->protection & PROT_EXEC };
	struct vma_range *ranges = process->ranges.items;
	size_t last = process->ranges.count - 1;

	process->vmas++;
	if (process->ranges.count && ranges[last].end == range.start &&
	    ranges[last].is_executable == range.is_executable)
		ranges[last].end = range.end;
	else if (!array_push(&process->ranges, range))
		process->is_out_of_memory = true;
}

static void read_proc(struct io_job *io)
{
	struct audit_job *job = (struct audit_job *)io;
	bool shows_our_pids = proc_shows_our_pids();
	size_t gone = 0;

	array_for (task, &job->tasks)
		if (!task_exists(*task))
			job->tasks.items[gone++] = *task;
	job->tasks.count = gone;
	array_for (process, &job->processes)
		process->has_maps = shows_our_pids &&
				    proc_visit_maps(process->reader, add_vma, process) &&
				    !process->is_out_of_memory;
	if (job->is_full && shows_our_pids)
		restore_read(&job->restore);
}

static void free_job(struct io_job *io)
{
	struct audit_job *job = (struct audit_job *)io;

	array_for (process, &job->processes)
		array_free(&process->ranges);
	array_free(&job->processes);
	array_free(&job->tasks);
	restore_free(&job->restore);
	free(job);
}

static bool is_due(struct audit_schedule *schedule, uint64_t now)
{
	if (!schedule->last) {
		schedule->last = now;
		schedule->interval = FIRST_INTERVAL_NS;
	}
	return schedule->additions >= MIN_ADDITIONS + schedule->vmas ||
	       now - schedule->last >=
		       MIN(schedule->interval, schedule->additions ? BUSY_INTERVAL_NS : UINT64_MAX);
}

static void reschedule(struct audit_schedule *schedule, uint64_t now)
{
	schedule->interval = schedule->additions
				     ? BUSY_INTERVAL_NS
				     : MIN(schedule->interval * INTERVAL_GROWTH, MAX_INTERVAL_NS);
	schedule->last = now;
	schedule->additions = 0;
}

static bool add_process(struct audit_job *job, const struct process *process)
{
	struct task_id living = { .pid = process->pid };

	for (const struct task *task = process->tasks; task; task = task->next) {
		if (task->has_exited)
			continue;
		living.tid = task->thread->tid;
		if (!array_push(&job->tasks, living))
			return false;
	}
	return array_push(&job->processes, (struct audited_process){ .reader = living });
}

static bool add_due_processes(const struct proc_audit *audit, struct audit_job *job, uint64_t now)
{
	map_for (entry, &audit->table->processes) {
		struct process *process = entry->value.pointer;

		/* Tasks outside our pid namespace all have pid 0. */
		if (process->pid <= 0 || !process->living ||
		    !(is_due(&process->audit, now) || job->is_full))
			continue;
		reschedule(&process->audit, now);
		if (!add_process(job, process))
			return false;
	}
	return true;
}

bool proc_audit_start(struct proc_audit *audit, uint64_t sideband_time, struct reel_error *err)
{
	if (audit->job)
		return true;
	struct audit_job *job = NEW(struct audit_job, err);
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!job)
		return false;
	job->io = (struct io_job){ .run = read_proc, .free = free_job };
	job->sideband_time = sideband_time;
	job->restore = (struct restore_snapshot){ .sideband = audit->sideband,
						  .target_kind = audit->target_kind };
	job->is_full = audit->wants_all && now >= audit->next_full_audit;
	if (job->is_full) {
		audit->wants_all = false;
		audit->next_full_audit = now + FULL_INTERVAL_NS;
	}
	bool ok = add_due_processes(audit, job, now) &&
		  (!job->is_full || restore_prepare(&job->restore, audit->table));

	if (!ok || !job->processes.count) {
		free_job(&job->io);
		return ok || fail_no_memory(err);
	}
	io_pool_submit(audit->pool, &job->io);
	audit->job = job;
	return true;
}

/* Compares one process's mappings with its VMAs. Both are in order of address. */
struct maps_comparison {
	const struct audited_process *process;
	uint64_t sideband_time;
	size_t next_range;
	struct correction unmap; /* the current run of stale mappings */
	struct buffer *corrections;
};

static bool is_mapped(struct maps_comparison *c, const struct mapping *mapping)
{
	const struct vma_range *ranges = c->process->ranges.items;
	size_t count = c->process->ranges.count;

	while (c->next_range < count && ranges[c->next_range].end <= mapping->start)
		c->next_range++;
	/* A JIT keeps freed code reserved, with no access. mprotect() reports it if it returns. */
	for (size_t i = c->next_range; i < count && ranges[i].start < mapping->end; i++)
		if (ranges[i].is_executable || !(mapping->protection & PROT_EXEC))
			return true;
	return false;
}

/* These mappings only tell readers where a process's JIT symbols are. */
static bool is_jit_marker(const struct mapping *mapping)
{
	return mapping->start == JIT_MARKER_ADDRESS || path_is_jitdump(mapping->file->path);
}

static void end_stale_run(struct maps_comparison *c)
{
	if (c->unmap.mmap.length)
		put_correction(c->corrections, &c->unmap);
	c->unmap.mmap.length = 0;
}

static void compare_mapping(void *context, const struct mapping *mapping)
{
	struct maps_comparison *c = context;
	struct mmap_record *run = &c->unmap.mmap;

	if (mapping->time > c->sideband_time || is_mapped(c, mapping) || is_jit_marker(mapping) ||
	    is_python_address(mapping->start)) {
		end_stale_run(c);
		return;
	}
	if (!run->length)
		run->start = mapping->start;
	run->length = mapping->end - run->start;
}

/* Returns the thread if the table has it as alive, and its tid has not been reused since. */
static const struct task *find_audited(const struct proc_audit *audit, struct task_id id)
{
	const struct task *task = process_table_find(audit->table, id.pid, id.tid);

	return task && !task->has_exited && task->start_time <= audit->job->sideband_time ? task
											  : NULL;
}

static void put_unmaps(const struct proc_audit *audit, const struct audited_process *audited,
		       struct buffer *corrections)
{
	const struct task *reader = find_audited(audit, audited->reader);
	struct maps_comparison comparison = {
		.process = audited,
		.sideband_time = audit->job->sideband_time,
		.unmap = { .kind = CORRECTION_UNMAP, .mmap.pid = audited->reader.pid },
		.corrections = corrections,
	};

	if (!reader || !audited->has_maps || !reader->process->maps)
		return;
	reader->process->audit.vmas = audited->vmas;
	mappings_visit(reader->process->maps->top, compare_mapping, &comparison);
	end_stale_run(&comparison);
}

void proc_audit_put_corrections(const struct proc_audit *audit, struct buffer *corrections)
{
	array_for (process, &audit->job->processes)
		put_unmaps(audit, process, corrections);
	array_for (task, &audit->job->tasks)
		if (find_audited(audit, *task))
			put_exit_correction(corrections, task->pid, task->tid);
}

bool proc_audit_poll(struct proc_audit *audit)
{
	SCOPED_BUFFER findings = { 0 };

	if (!audit->job || audit->has_findings || !audit->job->io.is_done)
		return false;
	proc_audit_put_corrections(audit, &findings);
	audit->has_findings = findings.size || audit->job->is_full;
	if (!audit->has_findings)
		proc_audit_free(audit);
	return audit->has_findings;
}

void proc_audit_finish(struct proc_audit *audit, struct buffer *restored)
{
	const struct audit_job *job = audit->job;

	if (job->is_full)
		put_missing_sideband(restored, &job->restore.records, audit->table,
				     job->sideband_time,
				     MAX(read_event_clock(audit->sampling), job->sideband_time));
	proc_audit_free(audit);
}

void proc_audit_free(struct proc_audit *audit)
{
	if (audit->job)
		io_job_put(&MOVE(audit->job)->io);
	audit->has_findings = false;
}
