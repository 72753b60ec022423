/* Cuts a copy of the recording into slices: short recordings in memory, each readable alone. A live
 * view reads and drops one after another, so nothing of it grows with time. */
#pragma once

#include "capture/sink/data_file.h"
#include "capture/sink/rotation_state.h"

struct live_slicer {
	const struct slice_options *options;
	const struct data_file_options *file_options;
	struct rotation_state state;
	struct data_file *file; /* NULL between slices */
	uint64_t due_ns;
};

void slicer_init(struct live_slicer *slicer, const struct slice_options *options,
		 const struct data_file_options *file_options, const struct record_layout *layout);
bool slicer_write(struct live_slicer *slicer, const struct record_chunk *chunk,
		  struct reel_error *err);
void slicer_free(struct live_slicer *slicer);
