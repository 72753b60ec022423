/* A machine's threads, comms and address spaces, maintained by applying sideband in time order. The
 * table is not thread-safe, but any thread may hold references to its threads and address
 * spaces. */
#pragma once

#include "format/cmdline.h"
#include "process/address_space.h"
#include "process/cgroup_table.h"
#include "process/program_text.h"

/* A process's arguments, as the path of the record in format/cmdline.h. It is immutable. */
struct cmdline {
	atomic_uint refcount;
	char path[];
};

static inline const char *cmdline_text(const struct cmdline *cmdline)
{
	return cmdline->path + strlen(CMDLINE_PREFIX);
}

/* A thread with one comm, in one cgroup. It is immutable: a change creates a new struct thread. */
struct thread {
	atomic_uint refcount;
	int32_t pid, tid;
	const struct cgroup *cgroup; /* NULL until task_set_cgroup() */
	struct cmdline *cmdline;     /* or NULL */
	bool is_named;		     /* if false, the comm is ":TID", as in perf */
	char comm[];
};

static inline struct thread *thread_get(struct thread *thread)
{
	atomic_fetch_add_explicit(&thread->refcount, 1, memory_order_relaxed);
	return thread;
}

/* Accepts NULL. */
void thread_put(struct thread *thread);

/* When the recorder next checks a process against /proc. */
struct audit_schedule {
	uint64_t last, interval;
	size_t additions, vmas;
};

struct process {
	int32_t pid;
	struct address_space *maps;
	struct program_text text;
	struct cmdline *cmdline;     /* or NULL */
	struct task *tasks;	     /* never empty */
	size_t living;		     /* the tasks that have not exited */
	struct audit_schedule audit; /* belongs to the owner of the table */
};

/* The table's entry for a thread. It is valid only until the table next changes, so take references
 * to `thread` and `process->maps` to keep them. */
struct task {
	struct thread *thread;
	struct process *process;
	int32_t parent_pid, parent_tid;
	bool has_exited;
	uint64_t start_time, exit_time; /* start_time is 0 if the FORK was synthesized */
	uint64_t comm_time;		/* of its last COMM */
	struct task *next, **link;	/* the list of the process's tasks */
};

struct process_table {
	struct address_space *kernel;
	struct map tasks;     /* by thread_key() */
	struct map processes; /* by pid */
	size_t exited;	      /* tasks that have exited but are not yet reaped */
	/* The number of exited tasks, or of files, that triggers the next walk. */
	size_t next_reap, next_sweep;
	struct mapped_files files;
	struct address_space_editor editor;
};

static inline uint64_t thread_key(int32_t pid, int32_t tid)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

/* `hooks` may be NULL. */
void process_table_init(struct process_table *table, const struct mapped_file_hooks *hooks);
/* Put all references to its address spaces first. Accepts a zeroed table. */
void process_table_free(struct process_table *table);

/* Applies a COMM, FORK, EXIT, MMAP, MMAP2 or KSYMBOL at record->time, and ignores any other record.
 * A record that cannot be decoded fails with REEL_CORRUPT, and changes nothing. */
bool process_table_apply(struct process_table *table, const struct record *record,
			 struct reel_error *err);

/* These two apply what the caller has found out without a record. */
void process_table_exit(struct process_table *table, int32_t pid, int32_t tid, uint64_t time);
bool process_table_unmap(struct process_table *table, int32_t pid, uint64_t start, uint64_t end,
			 struct reel_error *err);

/* Returns NULL if the thread is not in the table. */
static inline struct task *process_table_find(const struct process_table *table, int32_t pid,
					      int32_t tid)
{
	return map_pointer(&table->tasks, thread_key(pid, tid));
}

/* Like process_table_find(), but adds the thread if it is missing. */
struct task *process_table_get(struct process_table *table, int32_t pid, int32_t tid,
			       struct reel_error *err);

/* No record says that a thread has moved; only its samples do. The cgroup is borrowed. */
bool task_set_cgroup(struct task *task, const struct cgroup *cgroup, struct reel_error *err);

/* Returns NULL if the process is not in the table. */
static inline struct process *process_table_process(const struct process_table *table, int32_t pid)
{
	return map_pointer(&table->processes, (uint32_t)pid);
}

/* Returns the process's current address space, without taking a reference. */
static inline struct address_space *process_table_maps(const struct process_table *table,
						       int32_t pid)
{
	struct process *process = process_table_process(table, pid);

	return process ? process->maps : NULL;
}

/* How long a thread outlives its EXIT. The kernel still takes samples of it on its way out. */
#define THREAD_LINGER_NS NS_PER_SECOND

/* The `before` of process_table_reap(), for a caller that has applied the records up to `now`. */
static inline uint64_t process_reap_cutoff(uint64_t now)
{
	return now - MIN(now, THREAD_LINGER_NS);
}

/* Frees the threads that exited before the given time, the processes that have no others, and the
 * files that nothing maps. This walks the whole table. */
void process_table_reap_now(struct process_table *table, uint64_t before);
/* The same, but only once enough threads have exited or files been added to amortise the walk. So
 * it is cheap enough to call for every record, and an exited thread may stay: check `has_exited`.
 */
void process_table_reap(struct process_table *table, uint64_t before);
/* Frees every thread and process, and the files that no referenced address space uses. */
void process_table_clear(struct process_table *table);
