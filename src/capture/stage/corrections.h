/* Corrections tell the recorder's later stages what the kernel never reported. They travel in order
 * with the sideband, but are not written: they change only how later files open. */
#pragma once

#include "base/buffer.h"
#include "capture/records.h"
#include "process/table.h"

enum correction_kind {
	CORRECTION_UNMAP,    /* the process no longer maps [start, end) */
	CORRECTION_EXIT,     /* the thread is gone, and its EXIT was lost */
	CORRECTION_BUILD_ID, /* the build-id of a file was read after its MMAP2 was written */
	CORRECTION_RMDIR,    /* the cgroup was removed */
};

struct correction {
	enum correction_kind kind;
	/* An unmap has a pid, a start and a length, and an exit a pid and a tid. A build-id has all
	 * of the MMAP2 that was written. */
	struct mmap_record mmap;
	struct build_id build_id;
	uint64_t cgroup;
};

void put_correction(struct buffer *out, const struct correction *correction);
void put_exit_correction(struct buffer *out, int32_t pid, int32_t tid);
/* Returns false if the record is not a correction. The path points into the record. */
bool correction_decode(const struct record *record, struct correction *correction);
bool correction_apply(struct process_table *table, const struct correction *correction,
		      struct reel_error *err);
