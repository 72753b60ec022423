#include "capture/stage/live_jitdumps.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/lock.h"
#include "symbol/jit/files.h"

/* A worker waits for each read, so the backlog of a process that we attach to is read in parts. */
#define MAX_READ_SIZE (16 * MIB)

enum { MAX_DUMPS_PER_PROCESS = 16 };

struct live_jitdump {
	atomic_uint refcount;
	struct live_jitdump *older; /* of the same process; referenced */
	int32_t pid;
	uint64_t announced;

	pthread_mutex_t read_lock; /* held by whoever waits for a read; guards the next field */
	uint64_t horizon;	   /* the samples up to this time need no further read */
	atomic_bool is_being_read;
	/* Only the one job that runs uses these two. */
	int fd;
	struct jitdump_position position;

	pthread_mutex_t index_lock; /* never held during I/O; guards what follows */
	struct cfi_index index;
	uint64_t created;
	char path[];
};

struct live_jitdumps {
	struct io_pool *pool;
	bool is_monotonic;
	atomic_bool has_any;
	pthread_mutex_t lock;
	struct map newest_by_pid;
};

struct dump_job {
	struct io_job io;
	struct live_jitdump *dump; /* the job drops this reference, since close() can block */
};

static void dump_put(struct live_jitdump *dump)
{
	while (dump && atomic_fetch_sub_explicit(&dump->refcount, 1, memory_order_acq_rel) == 1) {
		struct live_jitdump *older = dump->older;

		close_fd(&dump->fd);
		cfi_index_free(&dump->index);
		free(dump);
		dump = older;
	}
}

static struct live_jitdump *dump_get(struct live_jitdump *dump)
{
	if (dump)
		atomic_fetch_add_explicit(&dump->refcount, 1, memory_order_relaxed);
	return dump;
}

static void run_open(struct io_job *io)
{
	struct live_jitdump *dump = ((struct dump_job *)io)->dump;
	SCOPED_CLOSE int root = open_container_root(dump->pid);

	dump->fd = root >= 0 ? open_regular_in_root(root, dump->path)
			     : open_regular(AT_FDCWD, dump->path, O_NOFOLLOW);
	dump->is_being_read = false;
	dump_put(dump);
}

static bool add_code(void *context, const struct jitdump_code *code)
{
	struct live_jitdump *dump = context;
	GUARD(&dump->index_lock);

	dump->created = dump->position.created;
	return cfi_index_add(&dump->index, code);
}

static void run_read(struct io_job *io)
{
	struct live_jitdump *dump = ((struct dump_job *)io)->dump;

	jitdump_read(&dump->position, dump->fd, MAX_READ_SIZE, add_code, dump);
	dump->is_being_read = false;
	dump_put(dump);
}

static void run_put(struct io_job *io)
{
	dump_put(((struct dump_job *)io)->dump);
}

static void free_job(struct io_job *io)
{
	free(io);
}

/* Takes the reference to the dump. */
static void run_on_pool(struct io_pool *pool, struct live_jitdump *dump,
			void (*run)(struct io_job *io))
{
	struct dump_job *job = malloc(sizeof *job);

	if (!job) {
		dump_put(dump);
		return;
	}
	*job = (struct dump_job){ .io = { .run = run, .free = free_job }, .dump = dump };
	if (run == run_put) {
		io_pool_submit(pool, &job->io);
	} else {
		dump->is_being_read = true;
		io_pool_run(pool, &job->io);
	}
	io_job_put(&job->io);
}

struct live_jitdumps *live_jitdumps_new(struct io_pool *pool, bool is_monotonic,
					struct reel_error *err)
{
	struct live_jitdumps *dumps = NEW(struct live_jitdumps, err);

	if (dumps)
		*dumps = (struct live_jitdumps){ .pool = pool,
						 .is_monotonic = is_monotonic,
						 .lock = PTHREAD_MUTEX_INITIALIZER };
	return dumps;
}

void live_jitdumps_free(struct live_jitdumps *dumps)
{
	if (!dumps)
		return;
	map_for (entry, &dumps->newest_by_pid)
		run_on_pool(dumps->pool, entry->value.pointer, run_put);
	map_free(&dumps->newest_by_pid);
	free(dumps);
}

static struct live_jitdump *newest_dump(struct live_jitdumps *dumps, int32_t pid)
{
	GUARD(&dumps->lock);

	return dump_get(map_pointer(&dumps->newest_by_pid, (uint32_t)pid));
}

static bool publish(struct live_jitdumps *dumps, struct live_jitdump *dump)
{
	GUARD(&dumps->lock);
	union map_value *newest = map_insert(&dumps->newest_by_pid, (uint32_t)dump->pid);

	if (!newest)
		return false;
	dump->older = newest->pointer;
	newest->pointer = dump;
	dumps->has_any = true;
	return true;
}

bool live_jitdumps_announce(struct live_jitdumps *dumps, int32_t pid, const char *path,
			    uint64_t time, struct reel_error *err)
{
	size_t path_size = strlen(path) + 1, count = 0;
	/* Only this thread changes the map, so it reads it with no lock. */
	struct live_jitdump *dump = map_pointer(&dumps->newest_by_pid, (uint32_t)pid);

	for (; dump; dump = dump->older)
		if (strcmp(dump->path, path) == 0 || ++count == MAX_DUMPS_PER_PROCESS)
			return true;
	if (!(dump = allocate(1, sizeof *dump + path_size, err)))
		return false;
	*dump = (struct live_jitdump){ .refcount = 1,
				       .pid = pid,
				       .announced = dumps->is_monotonic ? 0 : time,
				       .read_lock = PTHREAD_MUTEX_INITIALIZER,
				       .fd = -1,
				       .index_lock = PTHREAD_MUTEX_INITIALIZER };
	memcpy(dump->path, path, path_size);
	run_on_pool(dumps->pool, dump_get(dump), run_open);
	if (publish(dumps, dump))
		return true;
	dump_put(dump);
	return fail_no_memory(err);
}

void live_jitdumps_prune(struct live_jitdumps *dumps, const struct process_table *table)
{
	ARRAY(uint64_t) gone = { 0 };

	GUARD(&dumps->lock);
	/* If a push fails, the dump is only kept until the next call. */
	map_for (entry, &dumps->newest_by_pid)
		if (!map_find(&table->processes, entry->key))
			(void)array_push(&gone, entry->key);
	array_for (pid, &gone) {
		run_on_pool(dumps->pool, map_pointer(&dumps->newest_by_pid, *pid), run_put);
		map_remove(&dumps->newest_by_pid, *pid);
	}
	array_free(&gone);
}

/* A runtime describes its code before it runs it, so one read serves all the samples before. */
static void catch_up(struct io_pool *pool, struct live_jitdump *dump, const struct jit_query *query)
{
	GUARD(&dump->read_lock);

	if (query->time <= dump->horizon || dump->is_being_read)
		return;
	dump->horizon = query->horizon;
	run_on_pool(pool, dump_get(dump), run_read);
}

static struct cfi_function *find_in(struct live_jitdump *dump, uint64_t *address, uint64_t time)
{
	GUARD(&dump->index_lock);

	return cfi_index_find(&dump->index, address,
			      jitdump_time(dump->created, dump->announced, time));
}

struct cfi_function *live_jitdumps_find(struct live_jitdumps *dumps, const struct jit_query *query,
					uint64_t *address)
{
	struct live_jitdump *newest = dumps->has_any ? newest_dump(dumps, query->pid) : NULL;
	struct cfi_function *function = NULL;

	for (struct live_jitdump *dump = newest; dump && !function; dump = dump->older) {
		catch_up(dumps->pool, dump, query);
		function = find_in(dump, address, query->time);
	}
	dump_put(newest);
	return function;
}
