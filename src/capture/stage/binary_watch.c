#include "capture/stage/binary_watch.h"

#include <sys/mman.h>

#include "base/kernel_names.h"
#include "base/system.h"
#include "capture/source/proc.h"
#include "capture/stage/corrections.h"
#include "capture/stage/open_mapped.h"
#include "symbol/compat_vdso.h"
#include "symbol/content_id.h"
#include "symbol/jit/jit.h"

/* A file that has not been written lately is checked for overwriting at most once a second. */
#define TRUST_NS NS_PER_SECOND
#define RECENT_WRITE_SECONDS 60

struct watched_file {
	/* Workers read these three. */
	struct cpython *_Atomic cpython;
	struct live_binary *_Atomic binary;
	bool is_jit_code;

	/* The binary from before the file could be opened, which a worker may still be using. */
	struct live_binary *earlier_binary;
	struct file_stamp stamp;
	bool was_opened, is_being_probed, is_store_settled;
	uint64_t trusted_until;
	/* While this mapping lasts, the file cannot have been overwritten. */
	int32_t mapper;
	uint64_t mapped_at;
};

/* One attempt to open a file. */
struct binary_probe {
	struct io_job io;
	const struct binary_watch *watch;
	struct mapped_file *file; /* only for the thread that submits the probe */
	struct mmap_record mmap;
	bool wants_binary, wants_store, is_target;

	bool is_open, is_stored;
	/* These two start as the results of the last probe. */
	struct file_stamp stamp;
	struct build_id id;
	struct live_binary *binary;
	struct cpython *cpython;
	char path[];
};

static bool is_vdso(const struct mmap_record *mmap)
{
	return strcmp(mmap->path, VDSO_NAME) == 0;
}

static bool is_file_path(const char *path)
{
	return path[0] == '/' && path[1] != '/';
}

static int open_probed(struct binary_probe *probe)
{
	const struct mmap_record *mmap = &probe->mmap;

	if (!is_vdso(mmap))
		return open_mapped_file(mmap, &probe->id);
	int fd = is_compat_vdso(mmap->path, mmap->start) ? open_compat_vdso() : open_own_vdso();

	build_id_of_file(fd, &probe->id);
	return fd;
}

/* Returns the fd, or -1. A file that has not changed since the last probe is not hashed again. */
static int identify(struct binary_probe *probe)
{
	const struct file_stamp last_stamp = probe->stamp;
	const struct build_id last_id = probe->id;
	int fd = open_probed(probe);

	probe->is_open = file_stamp_of_fd(fd, &probe->stamp);
	if (!probe->is_open)
		probe->id = probe->mmap.build_id;
	else if (!probe->id.size && file_stamp_equal(&probe->stamp, &last_stamp))
		probe->id = last_id;
	else if (!probe->id.size && probe->watch->wants_build_ids)
		content_id_of_file(fd, &probe->id);
	return fd;
}

static void on_stored(void *binary, bool is_stored)
{
	if (binary && is_stored)
		live_binary_detach(binary);
	live_binary_put(binary);
}

static void run_probe(struct io_job *io)
{
	struct binary_probe *probe = (struct binary_probe *)io;
	const struct binary_watch *watch = probe->watch;
	const struct mmap_record *mmap = &probe->mmap;
	/* This comes first, while the process is most likely to be alive. */
	bool is_target = probe->wants_store &&
			 (probe->is_target || cgroup_filter_admits(watch->cgroups, mmap->pid));
	SCOPED_CLOSE int fd = identify(probe);

	/* Without a build-id or an fd, only the path is left, and that may be another file's. */
	if (probe->wants_binary &&
	    (probe->id.size || (probe->is_open && !path_holds_jit_code(mmap->path))))
		probe->binary =
			live_binary_open(watch->live, fd, mmap->path, &probe->id, &probe->stamp);
	if (probe->binary && probe->is_open && watch->finds_interpreters)
		probe->cpython = cpython_identify(fd);
	probe->is_stored = is_target && probe->is_open &&
			   (is_file_path(mmap->path) || is_compat_vdso(mmap->path, mmap->start));
	if (probe->is_stored)
		store_keep(
			watch->store, fd, &probe->id, mmap->path,
			(struct store_callback){
				.done = on_stored,
				.context = probe->binary ? live_binary_get(probe->binary) : NULL });
}

static void free_probe(struct io_job *io)
{
	live_binary_put(((struct binary_probe *)io)->binary);
	free(((struct binary_probe *)io)->cpython);
	free(io);
}

static bool is_same_build(const struct mapped_file *file, const struct binary_probe *probe)
{
	return build_id_equal(&file->build_id, &probe->id) &&
	       (probe->id.size || file_stamp_equal(&file->watched->stamp, &probe->stamp));
}

static void take_results(struct binary_probe *probe)
{
	struct mapped_file *file = probe->file;
	struct watched_file *watched = file->watched;

	if (probe->is_open && watched->was_opened && !is_same_build(file, probe)) {
		file->is_replaced = true;
		return;
	}
	if (probe->binary && !watched->was_opened && (probe->is_open || !watched->binary))
		watched->earlier_binary = atomic_exchange(&watched->binary, MOVE(probe->binary));
	if (!probe->is_open)
		return;
	if (!watched->cpython)
		watched->cpython = MOVE(probe->cpython);
	bool is_recent = time(NULL) - probe->stamp.mtime < RECENT_WRITE_SECONDS;

	/* Workers never read the build-id, so it can be set after they have seen the file. */
	file->build_id = probe->id;
	watched->stamp = probe->stamp;
	watched->was_opened = true;
	watched->is_store_settled |= probe->is_stored;
	watched->trusted_until = is_recent ? 0 : clock_ns(CLOCK_MONOTONIC) + TRUST_NS;
}

static bool probe_file(struct binary_watch *watch, struct mapped_file *file,
		       const struct mmap_record *mmap, bool is_target, struct reel_error *err)
{
	struct watched_file *watched = file->watched;
	size_t path_size = strlen(mmap->path) + 1;

	if (!array_reserve(&watch->overdue, watch->overdue.count + 1))
		return fail_no_memory(err);
	struct binary_probe *probe = allocate(1, sizeof *probe + path_size, err);

	if (!probe)
		return false;
	*probe = (struct binary_probe){
		.io = { .run = run_probe, .free = free_probe },
		.watch = watch,
		.file = file,
		.mmap = *mmap,
		/* With -G, a second reference lets the store detach the binary. */
		.wants_binary = watch->live && (!watched->was_opened || is_target),
		.wants_store = watch->store && (!watched->is_store_settled || is_target),
		.is_target = is_target,
		.stamp = watched->stamp,
		.id = file->build_id,
	};
	probe->mmap.path = memcpy(probe->path, mmap->path, path_size);
	if (io_pool_run(watch->pool, &probe->io)) {
		take_results(probe);
		io_job_put(&probe->io);
		return true;
	}
	if (watch->live)
		live_binaries_warn_of_slow(watch->live, file->path);
	/* Counting the probe as a mapping keeps the file from being swept. */
	file->mappings++;
	watched->is_being_probed = true;
	watch->overdue.items[watch->overdue.count++] = probe;
	return true;
}

static bool is_still_mapped(const struct binary_watch *watch, const struct mapped_file *file)
{
	const struct process *process = process_table_process(watch->table, file->watched->mapper);
	const struct mapping *mapping =
		process ? address_space_find(process->maps, file->watched->mapped_at) : NULL;

	return mapping && process->living && mapping->file == file;
}

/* `cp new old` changes neither the path nor the inode, so only a build-id from the kernel shows
 * that a file is the one that was opened before. */
static bool needs_another_probe(const struct binary_watch *watch, struct mapped_file *file,
				const struct mmap_record *mmap)
{
	struct watched_file *watched = file->watched;

	if (watched->is_being_probed || watched->is_jit_code || !is_file_path(file->path))
		return false;
	/* The last process that mapped it may have exited too soon. */
	if (!watched->was_opened)
		return task_exists((struct task_id){ .pid = mmap->pid, .tid = mmap->tid });
	return !mmap->build_id.size && clock_ns(CLOCK_MONOTONIC) >= watched->trusted_until &&
	       (watched->mapper == mmap->pid || !is_still_mapped(watch, file));
}

bool watch_mapping(struct binary_watch *watch, struct mapped_file *file,
		   const struct mmap_record *mmap, struct reel_error *err)
{
	bool is_new = !file->watched;

	if (is_new) {
		if (!(file->watched = NEW(struct watched_file, err)))
			return false;
		file->watched->is_jit_code = path_holds_jit_code(file->path);
	}
	if (!watch->store && !watch->live && !(watch->wants_build_ids && !mmap->build_id.size))
		return true;
	if (is_new ? !is_file_path(file->path) && !is_vdso(mmap)
		   : !needs_another_probe(watch, file, mmap))
		return true;
	file->watched->mapper = mmap->pid;
	file->watched->mapped_at = mmap->start;
	return probe_file(watch, file, mmap, false, err);
}

struct store_request {
	struct binary_watch *watch;
	int32_t pid;
	bool ok;
	struct reel_error *err;
};

static void store_mapping(void *context, const struct mapping *mapping)
{
	struct store_request *request = context;
	struct mapped_file *file = mapping->file;
	struct watched_file *watched = file->watched;

	if (!request->ok || !watched || watched->is_store_settled || watched->is_being_probed ||
	    file->is_replaced || !file->build_id.size || !is_file_path(file->path) ||
	    mapping->start == JIT_MARKER_ADDRESS)
		return;
	struct mmap_record mmap = { .pid = request->pid,
				    .tid = request->pid,
				    .start = mapping->start,
				    .length = mapping->end - mapping->start,
				    .build_id = file->build_id,
				    .path = file->path };

	watched->is_store_settled = true;
	request->ok = probe_file(request->watch, file, &mmap, true, request->err);
}

bool watch_store_process(struct binary_watch *watch, int32_t pid, struct reel_error *err)
{
	struct store_request request = { .watch = watch, .pid = pid, .ok = true, .err = err };
	const struct address_space *maps = process_table_maps(watch->table, pid);

	if (maps)
		mappings_visit(maps->top, store_mapping, &request);
	return request.ok;
}

static void drop_overdue(struct binary_probe *probe)
{
	probe->file->watched->is_being_probed = false;
	probe->file->mappings--;
	io_job_put(&probe->io);
}

void watch_collect(struct binary_watch *watch, uint64_t deadline, struct buffer *corrections)
{
	size_t kept = 0;

	array_for (entry, &watch->overdue) {
		struct binary_probe *probe = *entry;
		bool had_id = probe->file->build_id.size;

		if (deadline ? !io_pool_wait_until(watch->pool, &probe->io, deadline)
			     : !probe->io.is_done) {
			watch->overdue.items[kept++] = probe;
			continue;
		}
		take_results(probe);
		if (watch->wants_build_ids && !had_id && probe->file->build_id.size)
			put_correction(corrections,
				       &(struct correction){ .kind = CORRECTION_BUILD_ID,
							     .mmap = probe->mmap,
							     .build_id = probe->id });
		drop_overdue(probe);
	}
	watch->overdue.count = kept;
}

void watch_warn_of_overdue(const struct binary_watch *watch)
{
	if (watch->overdue.count)
		notify(&watch->notices, NOTICE_WARNING,
		       "still waiting to open %.400s (%zu in all), so the recording may lack its "
		       "build-id; check its mount",
		       watch->overdue.items[0]->path, watch->overdue.count);
}

void watch_free(struct binary_watch *watch)
{
	array_for (probe, &watch->overdue)
		drop_overdue(*probe);
	array_free(&watch->overdue);
}

void unwatch_file(UNUSED void *context, struct mapped_file *file)
{
	if (!file->watched)
		return;
	live_binary_put(file->watched->binary);
	live_binary_put(file->watched->earlier_binary);
	free(file->watched->cpython);
	free(file->watched);
}

void watched_file_describe(const struct mapped_file *file, struct code_region *region)
{
	struct live_binary *binary = file->watched->binary;

	if (binary)
		live_binary_describe(binary, region);
	else
		region->is_missing = !file->watched->is_jit_code;
}

const struct cpython *watched_file_cpython(const struct mapped_file *file)
{
	return file->watched ? file->watched->cpython : NULL;
}
