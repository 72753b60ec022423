#include "symbol/store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/output_file.h"
#include "base/pipeline.h"
#include "base/units.h"
#include "symbol/content_id.h"
#include "symbol/kernel/kallsyms.h"
#include "symbol/store/store_dir.h"

enum { MAX_WAITING = 4096 };

/* After store_start(), only the copying thread accesses the directory and the sizes. */
struct store {
	struct pipeline *pipeline;
	struct notices notices;
	struct store_dir directory;
	uint64_t cap, unpruned; /* bytes added since the last pruning */
	atomic_uint waiting;
	atomic_bool has_warned;
};

struct store_job {
	bool (*run)(struct store *store, const struct store_job *job, struct reel_error *err);
	enum store_kind kind;
	int fd;
	struct store_callback callback;
	bool is_stored;
	struct build_id id;
	char origin[];
};

static bool prune(struct store *store, struct reel_error *err)
{
	SCOPED_STORE_LISTING listing = { 0 };

	store->unpruned = 0;
	return store_list(&store->directory, &listing, err) &&
	       store_prune(&store->directory, &listing, store->cap, err);
}

/* Marks the entry as used if it exists with at least this size. A stripped file has the build-id of
 * its original, so a larger file must replace it. */
static bool touch_entry(const struct store *store, const struct build_id *id, enum store_kind kind,
			uint64_t size)
{
	struct store_name name = store_name(id, store_kind_name(kind));
	struct stat status;

	return fstatat(store->directory.fd, name.text, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISREG(status.st_mode) && (uint64_t)status.st_size >= size &&
	       utimensat(store->directory.fd, name.text, NULL, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool has_room(const struct store *store, uint64_t size, struct reel_error *err)
{
	if (size > store->cap)
		return fail(err, REEL_UNSUPPORTED, "it is larger than PERFREEL_CACHE_SIZE, %s",
			    describe_size(store->cap).text);
	return store_has_room(&store->directory, size, err);
}

static bool commit_entry(struct store *store, const struct build_id *id, const char *origin,
			 struct output_file *entry, uint64_t size, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file note = OUTPUT_FILE_NONE;

	store->unpruned += size;
	return output_file_commit(entry, err) &&
	       store_create_entry(&store->directory, id, STORE_ORIGIN, &note, err) &&
	       output_file_write(&note, origin, strlen(origin), err) &&
	       output_file_commit(&note, err) &&
	       (store->unpruned < store->cap / 16 || prune(store, err));
}

static bool copy_contents(int from, int to, off_t size)
{
	if (ioctl(to, FICLONE, from) == 0)
		return true;
	for (off_t at = 0; at < size;) {
		ssize_t copied = TEMP_FAILURE_RETRY(sendfile(to, from, &at, size - at));

		if (copied <= 0)
			return copied == 0;
	}
	return true;
}

/* `cp new old` overwrites a file in place, possibly while it is being copied. */
static bool copy_is_valid(const struct store_job *job, const struct stat *before, int copy)
{
	struct stat after;

	return fstat(job->fd, &after) == 0 && after.st_size == before->st_size &&
	       after.st_mtim.tv_sec == before->st_mtim.tv_sec &&
	       after.st_mtim.tv_nsec == before->st_mtim.tv_nsec && file_has_id(copy, &job->id);
}

static bool copy_file(struct store *store, const struct store_job *job, struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	struct stat status;

	if (fstat(job->fd, &status) != 0)
		return fail_errno(err, "cannot read it");
	if (touch_entry(store, &job->id, job->kind, status.st_size))
		return true;
	if (!has_room(store, status.st_size, err) ||
	    !store_create_entry(&store->directory, &job->id, store_kind_name(job->kind), &out, err))
		return false;
	if (!copy_contents(job->fd, out.fd, status.st_size))
		return fail_errno(err, "cannot copy it to %s", store->directory.path);
	if (job->kind == STORE_BINARY && !copy_is_valid(job, &status, out.fd))
		return fail(err, REEL_SYSTEM, "it was overwritten before it could be copied");
	return commit_entry(store, &job->id, job->origin, &out, status.st_size, err);
}

/* Stores the kallsyms lines of the image or of one module. Each has its own entry under its own
 * build-id, because modules are loaded and relocated independently of the image. */
static bool copy_kallsyms(struct store *store, const struct build_id *id,
			  const struct loaded_module *module, struct buffer *kallsyms,
			  struct reel_error *err)
{
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	SCOPED_BUFFER lines = { 0 };
	char origin[sizeof module->name + 2];

	if (touch_entry(store, id, STORE_KALLSYMS, 1))
		return true;
	if (!kallsyms->size && !read_file(AT_FDCWD, "/proc/kallsyms", kallsyms))
		return true;
	if (module->start)
		put_format(&lines, "%" PRIx64 " a " STORED_MODULE_START "\n", module->start);
	if (!put_kallsyms(&lines, kallsyms, module->name))
		return true;
	snprintf(origin, sizeof origin, "[%s]", module->start ? module->name : "kernel.kallsyms");
	return buffer_check(&lines, err) && has_room(store, lines.size, err) &&
	       store_create_entry(&store->directory, id, store_kind_name(STORE_KALLSYMS), &out,
				  err) &&
	       output_file_write(&out, lines.data, lines.size, err) &&
	       commit_entry(store, id, origin, &out, lines.size, err);
}

/* Checks only the start, because reading the whole list is slow, and useless if it is all zeros. */
static bool kernel_shows_addresses(void)
{
	char start[4 * KIB];

	return read_line(AT_FDCWD, "/proc/kallsyms", start, sizeof start) &&
	       kallsyms_has_addresses(cursor_over(start, strlen(start), false));
}

static bool copy_kernel_symbols(struct store *store, UNUSED const struct store_job *job,
				struct reel_error *err)
{
	SCOPED_BUFFER kallsyms = { 0 };
	SCOPED_BUFFER modules = { 0 };
	struct loaded_module module = { .name = KALLSYMS_IMAGE };
	struct build_id id;

	if (!kernel_shows_addresses())
		return true;
	if (build_id_of_kernel(&id) && !copy_kallsyms(store, &id, &module, &kallsyms, err))
		return false;
	read_file(AT_FDCWD, "/proc/modules", &modules);
	for (struct cursor c = cursor_over(modules.data, modules.size, false);
	     take_loaded_module(&c, &module);)
		if (module.start && build_id_of_module(module.name, &id) &&
		    !copy_kallsyms(store, &id, &module, &kallsyms, err))
			return false;
	return true;
}

static void warn_once(struct store *store, const char *what, const struct reel_error *err)
{
	if (!atomic_exchange(&store->has_warned, true))
		notify(&store->notices, NOTICE_WARNING,
		       "cannot keep a copy of %.400s: %s (-N turns the copies off)", what,
		       err->message);
}

/* One failure must not end the pipeline: the next file may be smaller. */
static bool deliver(void *context, void *item, struct reel_error *err)
{
	struct store *store = context;
	struct store_job *job = item;

	job->is_stored =
		(store->directory.fd >= 0 || store_dir_open(&store->directory, true, err)) &&
		job->run(store, job, err);
	if (!job->is_stored)
		warn_once(store, job->origin, err);
	return true;
}

static void end_job(struct store_job *job)
{
	close_fd(&job->fd);
	if (job->callback.done)
		job->callback.done(job->callback.context, job->is_stored);
}

static void release(void *context, void *job)
{
	((struct store *)context)->waiting--;
	end_job(job);
	free(job);
}

struct store *store_start(const struct notices *notices, struct reel_error *err)
{
	SCOPED_FREE struct store *store = NEW(struct store, err);

	if (!store || !store_cap(&store->cap, err))
		return NULL;
	store->notices = notices ? *notices : (struct notices){ 0 };
	store->directory.fd = -1;
	store->pipeline = pipeline_start(&(struct pipeline_options){ .workers = 1,
								     .depth = MAX_WAITING,
								     .context = store,
								     .deliver = deliver,
								     .release = release },
					 err);
	return store->pipeline ? MOVE(store) : NULL;
}

void store_finish(struct store *store)
{
	struct reel_error err;

	if (!store)
		return;
	pipeline_drain(store->pipeline, &err);
	pipeline_free(store->pipeline);
	if (store->unpruned && !prune(store, &err))
		notify(&store->notices, NOTICE_WARNING, "%s", err.message);
	store_dir_close(&store->directory);
	free(store);
}

/* Takes ownership of the job's fd. */
static void submit(struct store *store, struct store_job *wanted, const char *origin)
{
	size_t origin_size = strlen(origin) + 1;
	/* A full queue means that a copy hangs, and waiting would make every caller hang too. */
	bool is_full = ++store->waiting > MAX_WAITING;
	struct store_job *job = is_full ? NULL : malloc(sizeof *job + origin_size);
	struct reel_error err;

	if (!job) {
		store->waiting--;
		error_set(&err, REEL_SYSTEM, 0, REEL_NO_OFFSET,
			  is_full ? "too many copies wait for a slow disk or mount"
				  : "out of memory");
		warn_once(store, origin, &err);
		end_job(wanted);
		return;
	}
	*job = *wanted;
	memcpy(job->origin, origin, origin_size);
	pipeline_submit(store->pipeline, job, &err);
}

static void submit_file(struct store *store, struct store_job job, int fd, const char *origin)
{
	job.run = copy_file;
	job.fd = -1;
	if (!store || !job.id.size) {
		end_job(&job);
		return;
	}
	job.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	submit(store, &job, origin);
}

void store_keep(struct store *store, int fd, const struct build_id *id, const char *path,
		struct store_callback callback)
{
	submit_file(store,
		    (struct store_job){ .kind = STORE_BINARY, .id = *id, .callback = callback }, fd,
		    path);
}

void store_keep_jit(struct store *store, int fd, const struct build_id *id, const char *path)
{
	submit_file(store, (struct store_job){ .kind = STORE_JIT, .id = *id }, fd, path);
}

void store_keep_vdso(struct store *store)
{
	SCOPED_CLOSE int fd = store ? open_own_vdso() : -1;
	struct build_id id;

	if (build_id_of_file(fd, &id))
		store_keep(store, fd, &id, "[vdso]", (struct store_callback){ 0 });
}

void store_keep_kernel(struct store *store)
{
	if (store)
		submit(store, &(struct store_job){ .run = copy_kernel_symbols, .fd = -1 },
		       "the kernel's symbols");
}

bool store_add(int fd, const struct build_id *id, enum store_kind kind, const char *origin,
	       struct reel_error *err)
{
	SCOPED_FREE struct store_job *job = allocate(1, sizeof *job + strlen(origin) + 1, err);
	struct store store = { .directory.fd = -1 };

	if (!job)
		return false;
	*job = (struct store_job){ .kind = kind, .id = *id, .fd = fd };
	memcpy(job->origin, origin, strlen(origin) + 1);
	bool ok = store_cap(&store.cap, err) && store_dir_open(&store.directory, true, err) &&
		  copy_file(&store, job, err) && prune(&store, err);

	store_dir_close(&store.directory);
	if (!ok)
		error_prefix(err, "cannot add %s", origin);
	return ok;
}
