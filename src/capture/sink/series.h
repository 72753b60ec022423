/* The finished files of a rotation, which are pruned to its caps. With --switch-resume they include
 * those of earlier runs. */
#pragma once

#include <sys/stat.h>

#include "capture/options.h"
#include "capture/sink/file_names.h"

struct series_file {
	char *path;
	struct stat status;
	bool is_cut_short;	 /* by a write error */
	struct series_name name; /* only of an earlier run's file */
};

/* Set `record`, and zero the rest. */
struct file_series {
	const struct record_options *record;
	ARRAY(struct series_file) files; /* oldest first */
};

void series_free(struct file_series *series);

bool series_add(struct file_series *series, const char *path, const struct stat *status,
		bool is_cut_short, struct reel_error *err);
/* Removes the oldest files until the caps are met, but never the newest, nor the newest complete
 * one. Files that were cut short after that one do not count against the cap on files. */
void series_prune(struct file_series *series, uint64_t bytes_to_come);

/* Adds what earlier runs left, an unfinished OUT too, and moves the timestamps past all of it. */
bool series_add_earlier(struct file_series *series, struct name_timestamps *timestamps,
			struct reel_error *err);
/* Seals an unfinished file of an earlier run, and gives it its final name. A failure is only a
 * warning: the file stays in the series as it is, and the next start tries again. */
bool series_recover(const struct file_series *series, struct series_file *file);
