#include "capture/stage/live_binaries.h"

#include <malloc.h>

#include "base/lock.h"
#include "base/map.h"

/* A stripped copy has the build-id of its original, so the size is part of the identity. A file
 * with no build-id has its whole stamp. */
struct build_identity {
	struct file_stamp stamp;
	struct build_id id;
};

struct live_binary {
	struct live_binaries *owner;
	struct build_identity identity;
	uint64_t serial;
	/* Each has a cache of its own, so that freeing that frees all of its tables. */
	struct symbol_cache *cache;
	struct binaries *registry;
	struct binary *binary;

	unsigned refcount; /* guarded by the owner's lock, as is `next` */
	struct live_binary *next;

	pthread_mutex_t prefetch_lock;
	struct io_job *overdue; /* a prefetch that its worker gave up on */
	char path[];
};

struct live_binaries {
	struct io_pool *pool;
	struct notices notices;
	atomic_bool has_warned;

	pthread_mutex_t lock;
	struct map by_hash; /* chains of binaries */
	struct live_binary *unreferenced;
	uint64_t last_serial;
};

struct live_binaries *live_binaries_new(struct io_pool *pool, const struct notices *notices,
					struct reel_error *err)
{
	struct live_binaries *binaries = NEW(struct live_binaries, err);

	if (binaries)
		*binaries = (struct live_binaries){ .pool = pool,
						    .notices = *notices,
						    .lock = PTHREAD_MUTEX_INITIALIZER };
	return binaries;
}

static void free_chain(struct live_binary *binary)
{
	for (struct live_binary *next; binary; binary = next) {
		next = binary->next;
		io_job_put(binary->overdue);
		binaries_free(binary->registry);
		symbol_cache_free(binary->cache);
		free(binary);
	}
}

void live_binaries_free(struct live_binaries *binaries)
{
	if (!binaries)
		return;
	free_chain(binaries->unreferenced);
	map_free(&binaries->by_hash);
	free(binaries);
}

struct collect_job {
	struct io_job io;
	struct live_binary *chain;
};

static void run_collect(struct io_job *io)
{
	free_chain(((struct collect_job *)io)->chain);
	/* malloc would keep the most that the tables ever took. */
	malloc_trim(0);
}

static void free_plain_job(struct io_job *io)
{
	free(io);
}

void live_binaries_collect(struct live_binaries *binaries)
{
	GUARD(&binaries->lock);
	struct collect_job *job = binaries->unreferenced ? malloc(sizeof *job) : NULL;

	if (!job)
		return;
	*job = (struct collect_job){ .io = { .run = run_collect, .free = free_plain_job },
				     .chain = MOVE(binaries->unreferenced) };
	io_pool_submit(binaries->pool, &job->io);
	io_job_put(&job->io);
}

static uint64_t hash_identity(const struct build_identity *identity)
{
	return hash_pair(hash_bytes(&identity->stamp, sizeof identity->stamp),
			 hash_bytes(identity->id.bytes, identity->id.size));
}

static struct live_binary *new_binary(struct live_binaries *binaries, const char *path,
				      const struct build_identity *identity)
{
	size_t path_size = strlen(path) + 1;
	struct live_binary *binary = malloc(sizeof *binary + path_size);
	struct reel_error err;

	if (!binary)
		return NULL;
	*binary = (struct live_binary){ .owner = binaries,
					.identity = *identity,
					.serial = ++binaries->last_serial,
					.prefetch_lock = PTHREAD_MUTEX_INITIALIZER };
	memcpy(binary->path, path, path_size);
	if ((binary->cache = symbol_cache_new(&(struct symbol_options){ 0 }, &err)) &&
	    (binary->registry = binaries_open(binary->cache, NULL, 0, &err)) &&
	    (binary->binary = binaries_file(binary->registry, path, &identity->id, &err)))
		return binary;
	free_chain(binary);
	return NULL;
}

static struct live_binary *find_or_add(struct live_binaries *binaries, const char *path,
				       const struct build_identity *identity)
{
	GUARD(&binaries->lock);
	union map_value *chain = map_insert(&binaries->by_hash, hash_identity(identity));
	struct live_binary *binary = chain ? chain->pointer : NULL;

	while (binary && !(file_stamp_equal(&binary->identity.stamp, &identity->stamp) &&
			   build_id_equal(&binary->identity.id, &identity->id)))
		binary = binary->next;
	if (chain && !binary && (binary = new_binary(binaries, path, identity))) {
		binary->next = chain->pointer;
		chain->pointer = binary;
	}
	if (binary)
		binary->refcount++;
	return binary;
}

struct live_binary *live_binary_open(struct live_binaries *binaries, int fd, const char *path,
				     const struct build_id *id, const struct file_stamp *stamp)
{
	struct build_identity identity = {
		.stamp = id->size ? (struct file_stamp){ .size = stamp->size } : *stamp,
		.id = *id,
	};
	struct live_binary *binary = find_or_add(binaries, path, &identity);

	assert(fd >= 0 || id->size);
	if (!binary)
		return NULL;
	if (fd >= 0)
		binary_attach(binary->binary, fd);
	/* This reads the ELF headers, which a worker must never have to wait for. */
	binary_object_file(binary->binary);
	return binary;
}

struct live_binary *live_binary_get(struct live_binary *binary)
{
	GUARD(&binary->owner->lock);
	binary->refcount++;
	return binary;
}

void live_binary_put(struct live_binary *binary)
{
	if (!binary)
		return;
	struct live_binaries *owner = binary->owner;

	GUARD(&owner->lock);
	if (--binary->refcount)
		return;
	uint64_t hash = hash_identity(&binary->identity);
	union map_value *chain = map_find(&owner->by_hash, hash);
	struct live_binary *first = chain->pointer, **link = &first;

	while (*link != binary)
		link = &(*link)->next;
	*link = binary->next;
	if (!(chain->pointer = first))
		map_remove(&owner->by_hash, hash);
	binary->next = owner->unreferenced;
	owner->unreferenced = binary;
}

void live_binary_detach(struct live_binary *binary)
{
	binary_detach(binary->binary);
}

void live_binary_describe(struct live_binary *binary, struct code_region *region)
{
	region->binary = binary->binary;
	region->serial = binary->serial;
	region->handle = binary;
}

struct prefetch_job {
	struct io_job io;
	struct live_binary *binary; /* referenced until the job has run */
	struct site_read read;
};

static void run_prefetch(struct io_job *io)
{
	struct prefetch_job *job = (struct prefetch_job *)io;

	site_read_run(&job->read);
	live_binary_put(job->binary);
}

void live_binaries_warn_of_slow(struct live_binaries *binaries, const char *path)
{
	if (!atomic_exchange(&binaries->has_warned, true))
		notify(&binaries->notices, NOTICE_WARNING,
		       "%.400s is slow to read, so stacks end there until it has been read; "
		       "--call-graph dwarf or fp does not need the file while recording",
		       path);
}

bool live_binary_prefetch(const struct code_region *region, const struct site_read *read)
{
	struct live_binary *binary = region->handle;

	/* A second job would wait for the first one's tables, and so look blocked. */
	GUARD(&binary->prefetch_lock);
	if (binary->overdue && !binary->overdue->is_done)
		return false;
	io_job_put(MOVE(binary->overdue));
	struct prefetch_job *job = malloc(sizeof *job);

	if (!job)
		return false;
	*job = (struct prefetch_job){ .io = { .run = run_prefetch, .free = free_plain_job },
				      .binary = live_binary_get(binary),
				      .read = *read };
	if (io_pool_run(binary->owner->pool, &job->io)) {
		io_job_put(&job->io);
		return true;
	}
	binary->overdue = &job->io;
	live_binaries_warn_of_slow(binary->owner, binary->path);
	return false;
}
