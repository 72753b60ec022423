/* The metadata with which every file of a recording starts. */
#pragma once

#include "capture/stage/record_layout.h"
#include "stream/write/container.h"

struct file_preamble {
	const struct record_layout *layout;
	bool has_feature[FEATURE_COUNT];
	struct buffer features[FEATURE_COUNT];
	struct buffer records; /* the first records of the data section */
};

bool preamble_make(struct file_preamble *preamble, const struct record_layout *layout,
		   const struct record_options *options, struct reel_error *err);
bool preamble_write(const struct file_preamble *preamble, struct container *container,
		    enum container_kind kind, struct reel_error *err);
/* Adds or replaces CLOCK_DATA, the one feature that changes during a recording. `first_time` is
 * that of the file's first sample, or 0. */
bool write_clock_data(const struct file_preamble *preamble, struct container *container,
		      uint64_t first_time, struct reel_error *err);
void preamble_free(struct file_preamble *preamble);
