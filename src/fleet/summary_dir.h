/* Summaries on disk, in directories by day: the default tier, and the spool of every other.
 * Several processes may share one. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "import/summary_name.h"
#include "profile/profile.h"

struct summary_file {
	const char *path;
	struct summary_name name;
	uint64_t size;
};

/* Oldest first. Zeroed means empty. */
struct summary_list {
	ARRAY(struct summary_file) files;
	struct arena paths;
};

#define SCOPED_SUMMARY_LIST SCOPED(summary_list_free) struct summary_list

void summary_list_free(struct summary_list *list);

/* A day's directory is listed again only once it has changed, since there may be years of them. */
struct summary_day {
	uint64_t start, size;
	time_t mtime; /* 0 if the size must be found again */
	char name[sizeof "YYYY-MM-DD"];
};

struct summary_dir {
	char *path;
	ARRAY(struct summary_day) days; /* oldest first */
};

/* Makes it, with this mode, if it is missing. */
bool summary_dir_open(struct summary_dir *dir, const char *path, mode_t mode,
		      struct reel_error *err);
void summary_dir_close(struct summary_dir *dir);

/* Writes the summary, or replaces it. It is on disk on return, and never seen in part. */
bool summary_dir_put(struct summary_dir *dir, const struct profile *summary, unsigned workers,
		     struct reel_error *err);
bool summary_dir_list(struct summary_dir *dir, struct summary_list *list, struct reel_error *err);
/* Removes its day's directory too, if that is then empty. A file that is gone is no error. */
bool summary_file_remove(const struct summary_file *file, struct reel_error *err);

/* Zero means no limit. */
struct retention {
	uint64_t max_age, max_size;
};

/* The wall time before which a summary must end to be too old. */
uint64_t retention_cutoff(struct retention retention);
/* Removes summaries, oldest first, and nothing else. The newest is never removed for its size.
 * Adds their number to *removed. */
bool summary_dir_prune(struct summary_dir *dir, struct retention retention, uint64_t *removed,
		       struct reel_error *err);

/* The span that a summary covers on the wall clock, and its id. */
struct summary_name summary_name_of(const struct profile *summary);
