#include "capture/sink/series.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>

#include "base/dir_walk.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/system.h"

void series_free(struct file_series *series)
{
	array_for (file, &series->files)
		free(file->path);
	array_free(&series->files);
}

bool series_add(struct file_series *series, const char *path, const struct stat *status,
		bool is_cut_short, struct reel_error *err)
{
	struct series_file file = { .path = strdup(path),
				    .status = *status,
				    .is_cut_short = is_cut_short };

	if (file.path && array_push(&series->files, file))
		return true;
	free(file.path);
	return fail_no_memory(err);
}

/* The --on-switch command or a person may have moved the file, and another may have its name. */
static bool is_still_there(const struct series_file *file)
{
	struct stat now;

	return lstat(file->path, &now) == 0 && same_inode(&now, &file->status) &&
	       now.st_size == file->status.st_size;
}

/* Returns how many files follow the newest complete one. */
static size_t count_cut_short(const struct file_series *series)
{
	size_t end = series->files.count;

	while (end && series->files.items[end - 1].is_cut_short)
		end--;
	return series->files.count - end;
}

/* Returns how many of the oldest files are over the caps. */
static size_t count_excess(const struct file_series *series, uint64_t bytes)
{
	const struct rotation_options *caps = &series->record->rotation;
	size_t count = series->files.count;
	size_t max_files = caps->max_files ? caps->max_files + count_cut_short(series) : SIZE_MAX;

	for (size_t kept = 0; kept < count; kept++) {
		bytes += series->files.items[count - 1 - kept].status.st_size;
		if (kept && (kept == max_files || bytes > (caps->max_bytes ?: UINT64_MAX)))
			return count - kept;
	}
	return 0;
}

static void forget_missing(struct file_series *series)
{
	size_t kept = 0;

	array_for (file, &series->files)
		if (is_still_there(file))
			series->files.items[kept++] = *file;
		else
			free(file->path);
	series->files.count = kept;
}

void series_prune(struct file_series *series, uint64_t bytes_to_come)
{
	struct series_file *files = series->files.items;

	if (!count_excess(series, bytes_to_come))
		return;
	/* What others have removed takes no room, so nothing has to go in its stead. */
	forget_missing(series);
	size_t excess = count_excess(series, bytes_to_come), kept = 0;
	size_t complete_end = series->files.count - count_cut_short(series);

	for (size_t i = 0; i < series->files.count; i++) {
		if (i >= excess || i + 1 == complete_end) {
			files[kept++] = files[i];
			continue;
		}
		if (unlink(files[i].path) != 0 && errno != ENOENT)
			notify(&series->record->notices, NOTICE_WARNING, "cannot remove %s: %m",
			       files[i].path);
		free(files[i].path);
	}
	series->files.count = kept;
}

static bool add_if_in_series(struct file_series *series, const char *path, struct reel_error *err)
{
	struct series_name name;
	struct stat status;

	/* The recorder before this one may still be sealing its last file. */
	if (!series_name_parse(path, series->record->output, &name) || lstat(path, &status) != 0 ||
	    !S_ISREG(status.st_mode) || (name.is_unfinished && is_being_written(path)))
		return true;
	if (!series_add(series, path, &status, false, err))
		return false;
	series->files.items[series->files.count - 1].name = name;
	return true;
}

static int directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 - path : 0;
}

static enum walk_step visit_neighbour(void *context, const struct dir_entry *entry,
				      struct reel_error *err)
{
	struct file_series *series = context;
	const char *output = series->record->output;
	SCOPED_BUFFER path = { 0 };

	put_format(&path, "%.*s%s", directory_length(output), output, entry->name);
	const char *text = buffer_string(&path);

	return buffer_check(&path, err) && add_if_in_series(series, text, err) ? WALK_SKIP
									       : WALK_FAIL;
}

static int compare_stamps(const void *first, const void *second)
{
	const struct series_name *a = &((const struct series_file *)first)->name;
	const struct series_name *b = &((const struct series_file *)second)->name;

	return COMPARE(a->stamp, b->stamp) ?: COMPARE(a->is_unfinished, b->is_unfinished);
}

static void warn_if_ahead(const struct file_series *series)
{
	enum { MAX_LEAD = 2 * 3600 * 100 }; /* more than daylight saving time explains */
	const struct series_file *newest = &series->files.items[series->files.count - 1];

	if (newest->name.stamp > name_stamp(clock_ns(CLOCK_REALTIME)) + MAX_LEAD)
		notify(&series->record->notices, NOTICE_WARNING,
		       "%s is named for a later time than the clock shows; new files get later "
		       "names still, so that the series stays in order",
		       newest->path);
}

bool series_add_earlier(struct file_series *series, struct name_timestamps *timestamps,
			struct reel_error *err)
{
	const char *output = series->record->output;
	SCOPED_FREE char *directory = strdup(output);
	struct stat status;

	if (!directory)
		return fail_no_memory(err);
	if (!dir_walk(dirname(directory), visit_neighbour, series, err))
		return false;
	array_sort(&series->files, compare_stamps);
	if (series->files.count) {
		timestamps->last = series->files.items[series->files.count - 1].name.stamp;
		warn_if_ahead(series);
	}
	if (lstat(output, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size ||
	    is_sealed(output) || is_being_written(output))
		return true;
	uint64_t ended = status.st_mtime * NS_PER_SECOND + status.st_mtim.tv_nsec;
	SCOPED_FREE char *path = rename_unfinished(output, output, ended, timestamps, err);

	return path && add_if_in_series(series, path, err);
}

/* At no moment can a reader of the directory see both the file and its sealed copy. */
static bool replace_by_sealed(const struct record_options *record, const struct series_file *file,
			      struct reel_error *err)
{
	const struct timespec times[] = { file->status.st_atim, file->status.st_mtim };
	int length = directory_length(record->output);
	SCOPED_BUFFER name = { 0 };

	put_format(&name, "%.*s.%s-sealing", length, record->output, record->output + length);
	const char *copy = buffer_string(&name);

	if (!buffer_check(&name, err))
		return false;
	unlink(copy);
	if (!record->rotation.write_sealed_copy(record, file->path, copy, err))
		return false;
	SCOPED_CLOSE int fd = open_regular(AT_FDCWD, copy, O_NOFOLLOW);

	if (fd >= 0 && futimens(fd, times) == 0 && fsync(fd) == 0 && rename(copy, file->path) == 0)
		return true;
	fail_write(err, copy);
	unlink(copy);
	return false;
}

bool series_recover(const struct file_series *series, struct series_file *file)
{
	const struct record_options *record = series->record;
	/* It keeps its place in the series. */
	struct name_timestamps timestamps = { .last = file->name.stamp - 1 };
	struct reel_error err;
	char *path = NULL;

	if (is_sealed(file->path) || replace_by_sealed(record, file, &err)) {
		lstat(file->path, &file->status);
		path = rename_finished(file->path, record->output, 0, &timestamps, &err);
	}
	if (!path) {
		notify(&record->notices, NOTICE_WARNING,
		       "%s stays unfinished, and is pruned in its turn: %s", file->path,
		       err.message);
		return false;
	}
	notify(&record->notices, NOTICE_INFO, "sealed what an earlier recorder left, as %s", path);
	free(file->path);
	file->path = path;
	return true;
}
