#include "symbol/jit/watch.h"

#include <fcntl.h>
#include <sys/random.h>

#include "base/file.h"
#include "base/kernel_names.h"
#include "base/lock.h"
#include "symbol/jit/jit.h"

/* A runtime may never write a map, so later mappings look for one only now and then. */
enum { MAX_DUMPS = 16, MAPPINGS_PER_LOOK = 64 };

struct open_dump {
	int fd;
	char *path;
};

struct jit_process {
	struct store *store;
	int32_t pid;
	struct build_id id; /* random */
	size_t mappings;
	atomic_uint refcount; /* one for the watch, and one for each job */
	atomic_bool is_kept, is_on_host, has_map;

	pthread_mutex_t lock; /* held by the job that runs; guards what follows */
	bool is_started;
	struct jit_map_path map_path;
	/* Some runtimes write their map only on exit, so its directory is kept open too. */
	int directory, map;
	size_t dump_count;
	struct open_dump dumps[MAX_DUMPS];
};

struct jit_job {
	struct io_job io;
	struct jit_process *process;
	bool copies;
	char dump_path[]; /* to open, unless empty */
};

/* Opens the file now at that path. If there is none, the old, unlinked one stays open. */
static void reopen_map(struct jit_process *process)
{
	int fd = open_regular(process->directory, strrchr(process->map_path.text, '/') + 1,
			      O_NOFOLLOW);

	if (fd >= 0) {
		close_fd(&process->map);
		process->map = fd;
		process->has_map = true;
	}
}

static void open_dump(struct jit_process *process, int root, const char *path)
{
	for (size_t i = 0; i < process->dump_count; i++)
		if (strcmp(process->dumps[i].path, path) == 0)
			return;
	SCOPED_CLOSE int fd = open_regular_in_root(root, path);
	SCOPED_FREE char *copy = strdup(path);
	if (fd >= 0 && copy && process->dump_count < MAX_DUMPS)
		process->dumps[process->dump_count++] =
			(struct open_dump){ .fd = move_fd(&fd), .path = MOVE(copy) };
}

static void copy_files(const struct jit_process *process)
{
	if (process->map >= 0)
		store_keep_jit(process->store, process->map, &process->id, process->map_path.text);
	for (size_t i = 0; i < process->dump_count; i++) {
		const struct open_dump *dump = &process->dumps[i];
		struct build_id id = jit_file_id(&process->id, dump->path);

		store_keep_jit(process->store, dump->fd, &id, dump->path);
	}
}

static void update_files(struct jit_process *process, const struct jit_job *job)
{
	GUARD(&process->lock);
	SCOPED_CLOSE int root =
		!process->is_started || *job->dump_path ? open_container_root(process->pid) : -1;

	if (!process->is_started && root < 0) {
		process->is_on_host = true;
		return;
	}
	if (!process->is_started) {
		process->is_started = true;
		process->map_path = jit_map_path(namespace_pid(process->pid));
		process->directory = open_path_in_root(root, "/tmp", O_DIRECTORY);
	}
	reopen_map(process);
	if (*job->dump_path)
		open_dump(process, root, job->dump_path);
	if (job->copies)
		copy_files(process);
}

static void process_put(struct jit_process *process)
{
	if (atomic_fetch_sub_explicit(&process->refcount, 1, memory_order_acq_rel) != 1)
		return;
	for (size_t i = 0; i < process->dump_count; i++) {
		close_fd(&process->dumps[i].fd);
		free(process->dumps[i].path);
	}
	close_fd(&process->directory);
	close_fd(&process->map);
	free(process);
}

static void run_job(struct io_job *io)
{
	struct jit_job *job = (struct jit_job *)io;

	update_files(job->process, job);
	process_put(job->process);
}

static void free_job(struct io_job *io)
{
	free(io);
}

/* Takes a reference to the process, so that the last one is dropped on the pool. */
static void run_on_pool(struct jit_watch *watch, struct jit_process *process, const char *dump_path,
			bool copies)
{
	size_t path_size = strlen(dump_path) + 1;
	struct jit_job *job = malloc(sizeof *job + path_size);

	if (!job) {
		process_put(process);
		return;
	}
	*job = (struct jit_job){ .io = { .run = run_job, .free = free_job },
				 .process = process,
				 .copies = copies && process->is_kept };
	memcpy(job->dump_path, dump_path, path_size);
	io_pool_run(watch->pool, &job->io);
	io_job_put(&job->io);
}

static void update(struct jit_watch *watch, struct jit_process *process, const char *dump_path,
		   bool copies)
{
	/* Behind a job that is blocked, only one that opens a jitdump is worth a thread. */
	if (process->refcount > 1 && !*dump_path)
		return;
	process->refcount++;
	run_on_pool(watch, process, dump_path, copies);
}

static struct jit_process *new_process(struct store *store, int32_t pid)
{
	struct jit_process *process = malloc(sizeof *process);
	struct build_id id = { .size = sizeof id.bytes };

	if (!process || getrandom(id.bytes, id.size, GRND_NONBLOCK) != id.size) {
		free(process);
		return NULL;
	}
	*process = (struct jit_process){ .store = store,
					 .pid = pid,
					 .id = id,
					 .refcount = 1,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .directory = -1,
					 .map = -1 };
	return process;
}

bool jit_watch_mapping(struct jit_watch *watch, int32_t pid, const char *path, struct build_id *id)
{
	bool is_dump = path_is_jitdump(path);

	if (!watch->store || (!is_dump && !path_holds_jit_code(path)))
		return false;
	bool is_new = !map_find(&watch->processes, (uint32_t)pid);
	union map_value *entry = map_insert(&watch->processes, (uint32_t)pid);

	if (entry && is_new)
		entry->pointer = new_process(watch->store, pid);
	struct jit_process *process = entry ? entry->pointer : NULL;

	if (!process)
		return false;
	size_t count = process->mappings++;

	if (is_dump ||
	    (!process->has_map && (count < MAPPINGS_PER_LOOK || count % MAPPINGS_PER_LOOK == 0)))
		update(watch, process, is_dump ? path : "", false);
	/* A process outside any container keeps a NULL entry, so that it is checked only once. */
	if (process->is_on_host) {
		process_put(MOVE(entry->pointer));
		return false;
	}
	*id = process->id;
	return is_new;
}

void jit_watch_keep(struct jit_watch *watch, int32_t pid)
{
	struct jit_process *process = map_pointer(&watch->processes, (uint32_t)pid);

	if (process)
		process->is_kept = true;
}

void jit_watch_exit(struct jit_watch *watch, int32_t pid)
{
	struct jit_process *process = map_pointer(&watch->processes, (uint32_t)pid);

	map_remove(&watch->processes, (uint32_t)pid);
	if (process)
		run_on_pool(watch, process, "", true);
}

void jit_watch_flush(struct jit_watch *watch)
{
	map_for (entry, &watch->processes)
		if (entry->value.pointer)
			update(watch, entry->value.pointer, "", true);
}

void jit_watch_free(struct jit_watch *watch)
{
	map_for (entry, &watch->processes)
		if (entry->value.pointer)
			run_on_pool(watch, entry->value.pointer, "", true);
	map_free(&watch->processes);
}
