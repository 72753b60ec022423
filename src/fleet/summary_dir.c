#include "fleet/summary_dir.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

#include "base/dir_list.h"
#include "base/system.h"
#include "base/user_dir.h"
#include "export/pprof.h"

bool summary_dir_open(struct summary_dir *dir, const char *path, mode_t mode,
		      struct reel_error *err)
{
	/* The slash makes a file of that name fail. */
	SCOPED_BUFFER as_dir = { 0 };

	put_format(&as_dir, "%s/", path);
	if (!(dir->path = strdup(path)) || !buffer_check(&as_dir, err))
		return fail_no_memory(err);
	return (make_dirs(path, mode) && access(buffer_string(&as_dir), W_OK | X_OK) == 0) ||
	       fail_errno(err, "cannot write to the directory %s", path);
}

void summary_dir_close(struct summary_dir *dir)
{
	free(MOVE(dir->path));
	array_free(&dir->days);
}

void summary_list_free(struct summary_list *list)
{
	array_free(&list->files);
	arena_free(&list->paths);
}

struct summary_name summary_name_of(const struct profile *summary)
{
	const struct profile_origin *origin = &summary->origin;

	return (struct summary_name){
		.first = origin->wall.first,
		.last = origin->wall.last,
		.id = origin->id,
	};
}

static bool sync_dir(const char *path)
{
	SCOPED_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Some network filesystems cannot sync a directory. */
	return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
}

static bool write_summary(struct summary_dir *dir, const char *path, const struct profile *summary,
			  unsigned workers, struct reel_error *err)
{
	const struct pprof_options options = { .workers = workers,
					       .summary_id = summary->origin.id };
	SCOPED(output_file_close) struct output_file out = OUTPUT_FILE_NONE;
	SCOPED_FREE char *day = strdup(path);

	if (!day)
		return fail_no_memory(err);
	return (make_dirs(dirname(day), 0777) || fail_write(err, day)) &&
	       output_file_open(&out, path, 0666, err) &&
	       pprof_export(summary, &options, &out, err) &&
	       (fdatasync(out.fd) == 0 || fail_write(err, path)) && output_file_commit(&out, err) &&
	       ((sync_dir(day) && sync_dir(dir->path)) || errno == ENOENT || fail_write(err, day));
}

bool summary_dir_put(struct summary_dir *dir, const struct profile *summary, unsigned workers,
		     struct reel_error *err)
{
	const struct summary_name name = summary_name_of(summary);
	const char *host =
		label_string(profile_labels_of(summary, summary->rows.items), LABEL_HOST, "");
	SCOPED_BUFFER path = { 0 };

	put_format(&path, "%s/", dir->path);
	put_summary_name(&path, &name, host);
	buffer_string(&path);
	if (!buffer_check(&path, err))
		return false;
	/* Another process may remove the day's directory whenever it is empty. */
	for (int tries = 3; !write_summary(dir, (const char *)path.data, summary, workers, err);)
		if (err->errnum != ENOENT || !--tries)
			return is_disk_full(err)
				       ? advise(err, "free some space")
				       : advise(err, "give another with --to, or --spool");
	return true;
}

static int compare_files(const void *first, const void *second)
{
	const struct summary_file *a = first, *b = second;

	return COMPARE(a->name.first, b->name.first) ?: strcmp(a->path, b->path);
}

static bool list_day(const struct summary_dir *dir, const struct summary_day *day,
		     struct summary_list *list, struct reel_error *err)
{
	SCOPED_DIR_LIST entries = { 0 };
	SCOPED_BUFFER path = { 0 };
	struct stat status;

	put_format(&path, "%s/%s/", dir->path, day->name);
	size_t day_length = path.size;

	if (!dir_list_read(&entries, AT_FDCWD, buffer_string(&path)))
		return errno == ENOENT || fail_errno(err, "cannot list %s", buffer_string(&path));
	array_for (name, &entries.names) {
		struct summary_file file;

		path.size = day_length;
		put_text(&path, *name);
		if (!summary_name_parse(buffer_string(&path), &file.name) ||
		    lstat(buffer_string(&path), &status) != 0 || !S_ISREG(status.st_mode))
			continue;
		file.size = status.st_size;
		if (!(file.path = arena_strdup(&list->paths, buffer_string(&path))) ||
		    !array_push(&list->files, file))
			return fail_no_memory(err);
	}
	return buffer_check(&path, err);
}

/* Keeps what is known of the days that are still there. */
static bool find_days(struct summary_dir *dir, struct reel_error *err)
{
	SCOPED_DIR_LIST entries = { 0 };
	typeof(dir->days) days = { 0 };
	size_t known = 0;

	if (!dir_list_read(&entries, AT_FDCWD, dir->path) && errno != ENOENT)
		return fail_errno(err, "cannot list %s", dir->path);
	if (!array_reserve(&days, entries.names.count))
		return fail_no_memory(err);
	array_for (name, &entries.names) {
		struct summary_day day = { 0 };

		if (!summary_day_parse(*name, &day.start))
			continue;
		while (known < dir->days.count && dir->days.items[known].start < day.start)
			known++;
		if (known < dir->days.count && dir->days.items[known].start == day.start)
			day = dir->days.items[known];
		snprintf(day.name, sizeof day.name, "%s", *name);
		days.items[days.count++] = day;
	}
	array_free(&dir->days);
	dir->days = days;
	return true;
}

bool summary_dir_list(struct summary_dir *dir, struct summary_list *list, struct reel_error *err)
{
	if (!find_days(dir, err))
		return false;
	array_for (day, &dir->days)
		if (!list_day(dir, day, list, err))
			return false;
	array_sort(&list->files, compare_files);
	return true;
}

bool summary_file_remove(const struct summary_file *file, struct reel_error *err)
{
	SCOPED_FREE char *day = strdup(file->path);

	if (unlink(file->path) != 0 && errno != ENOENT)
		return fail_errno(err, "cannot remove %s", file->path);
	if (day)
		rmdir(dirname(day));
	return true;
}

static bool measure_day(const struct summary_dir *dir, struct summary_day *day,
			struct reel_error *err)
{
	SCOPED_SUMMARY_LIST list = { 0 };
	SCOPED_BUFFER path = { 0 };
	struct stat status;

	put_format(&path, "%s/%s", dir->path, day->name);
	time_t mtime = stat(buffer_string(&path), &status) == 0 ? status.st_mtime : 0;

	if (mtime && mtime == day->mtime)
		return true;
	/* A second change within the same tick would not show. */
	day->mtime = time(NULL) > mtime + 2 ? mtime : 0;
	day->size = 0;
	if (!list_day(dir, day, &list, err))
		return false;
	array_for (file, &list.files)
		day->size += file->size;
	return true;
}

uint64_t retention_cutoff(struct retention retention)
{
	uint64_t now = clock_ns(CLOCK_REALTIME);

	return retention.max_age && retention.max_age < now ? now - retention.max_age : 0;
}

bool summary_dir_prune(struct summary_dir *dir, struct retention retention, uint64_t *removed,
		       struct reel_error *err)
{
	uint64_t cutoff = retention_cutoff(retention), size = 0;

	if (!cutoff && !retention.max_size)
		return true;
	if (!find_days(dir, err))
		return false;
	for (size_t i = 0; retention.max_size && i < dir->days.count; i++) {
		if (!measure_day(dir, &dir->days.items[i], err))
			return false;
		size += dir->days.items[i].size;
	}
	array_for (day, &dir->days) {
		SCOPED_SUMMARY_LIST list = { 0 };

		if (day->start >= cutoff && size <= retention.max_size)
			break;
		if (!list_day(dir, day, &list, err))
			return false;
		array_sort(&list.files, compare_files);
		array_for (file, &list.files) {
			if (file->name.last >= cutoff &&
			    (size <= retention.max_size || size <= file->size))
				continue;
			if (!summary_file_remove(file, err))
				return false;
			size -= MIN(size, file->size);
			++*removed;
		}
	}
	return true;
}
