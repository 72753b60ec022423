/* What the two import targets share. */
#pragma once

#include "import/import.h"
#include "input.h"

/* Aborts unless every row is valid and the totals are the sums of the rows. */
static inline void check_imported(const struct profile *profile)
{
	struct amount of_rows = { 0 }, of_events = { 0 };

	array_for (row, &profile->rows) {
		const struct profile_frame *self =
			profile_frame(profile, profile_self_frame(profile, row));

		if (!row->amount.weight || self->inline_depth ||
		    profile->stacks.nodes.items[row->stack].frame != row->leaf ||
		    !profile_dso_of(profile, self)->name)
			abort();
		amount_add(&of_rows, row->amount);
	}
	array_for (event, &profile->events)
		amount_add(&of_events, event->total);
	if (memcmp(&of_rows, &profile->total, sizeof of_rows) != 0 ||
	    memcmp(&of_events, &profile->total, sizeof of_events) != 0)
		abort();
}

/* A corrupt input must come with a remedy. */
static inline bool try_import(const char *path, enum import_format format, struct profile *into)
{
	struct reel_error err;
	struct input_file *file = input_file_open(path, &err);

	if (!file)
		return false;
	import_detect(file);
	bool ok = import_profile(file, format, into, &(struct import_options){ 0 }, &err);

	input_file_close(file);
	if (ok)
		check_imported(into);
	else if (err.status == REEL_CORRUPT && !err.advice[0])
		abort();
	return ok;
}

/* Imports the input whatever it looks like, and then again, which must only double the weights. */
static inline void fuzz_import(const uint8_t *data, size_t size, enum import_format format)
{
	SCOPED_INPUT input = input_of(data, size);
	SCOPED_PROFILE profile = { 0 };

	if (!try_import(input.path, format, &profile))
		return;
	size_t rows = profile.rows.count, frames = profile.frames.count;
	uint64_t weight = profile.total.weight;

	if (try_import(input.path, format, &profile) &&
	    (profile.rows.count != rows || profile.frames.count != frames ||
	     profile.total.weight != 2 * weight))
		abort();
}
