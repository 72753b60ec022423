/* The plan for reading several inputs as one recording: which are files of one recorder's run, in
 * what order they start, and which need not be read at all. */
#pragma once

#include "analysis/directory.h"
#include "analysis/options.h"
#include "analysis/probe.h"

struct analysis;

/* One run of a recorder, and so one host and one boot. */
struct run {
	size_t index;
	struct run_info info;
	time_t mtime; /* of its newest file */
	/* With several boots, this gives times that compare with those of other runs; see boots.h.
	 */
	const struct wall_clock *merge_clock;
	struct wall_clock wall_clock, boot_clock;
};

/* Why a file is not read. Only the first two befall one that was named. */
enum input_fate {
	FATE_READ,
	FATE_OUTSIDE_SPAN,
	FATE_UNREADABLE,
	FATE_PRUNED, /* between the listing and the probe */
	FATE_FOREIGN,
	FATE_TOTALS,
	FATE_CLOCKLESS,
	FATE_REPEAT,
	FATE_COUNT,
};

struct input {
	const char *path;
	const char *directory;	       /* that it was found in; NULL if it was named */
	struct file_identity identity; /* if it was found */
	enum input_fate fate;
	enum import_format format; /* IMPORT_NONE for a recording */
	bool is_server;
	bool is_stream;		 /* it can be opened only once */
	struct input_file *file; /* of a profile that is a stream */
	struct reader *reader;	 /* of the first recording, and of one that is a stream */

	struct input_info info; /* of a summary, only the id, the size and the wall time */

	/* The rest is for a recording. */
	const struct run *run;
	size_t rank;		       /* its place in time order */
	uint64_t start;		       /* as a merge time */
	const struct input *placed_by; /* whose start that is: itself, or one given before it */
	/* It has nothing to be placed by, so it is opened when the input before it in rank ends. */
	bool follows, is_followed;
	bool inherits; /* it goes on with the threads and maps of the run's file before it */
};

typedef ARRAY(struct input *) input_list;

/* Zeroed means empty. */
struct inputs {
	ARRAY(struct input) all; /* as they were given */
	ARRAY(struct run *) runs;
	input_list recordings; /* those to be read, by rank */
	input_list profiles, servers;
	struct input *first; /* the first recording to be read, or else the first of all; or NULL */
	uint64_t size;	     /* of those to be read; 0 if unknown */
	unsigned max_open;   /* the most recordings that are open at once */
	struct wall_extent wall; /* of all that is known of every input, read or not */
	bool has_several_boots;
	bool has_totals; /* there are profiles or servers, even if all lie outside the span */
	struct arena paths;
};

/* Fills in analysis->inputs and analysis->times. */
bool inputs_open(struct analysis *analysis, struct reel_error *err);
void inputs_free(struct inputs *inputs);
/* Fails if a recording does not tie its clock to the wall clock. `user` is the flag that needs it.
 */
bool inputs_check_wall_clock(const struct inputs *inputs, const char *user, struct reel_error *err);

/* The options with which to read a recording. */
struct reader_options input_reader_options(const struct analysis *analysis,
					   const struct input *input);

/* Opens an input again. It is no failure if input_has_vanished() then says so. */
struct input_file *input_open_file(const struct input *input, struct reel_error *err);
struct reader *input_open_reader(const struct input *input, const struct reader_options *options,
				 struct reel_error *err);

/* Whether the failure to open it means that it was pruned from its directory. */
static inline bool input_has_vanished(const struct input *input, const struct reel_error *err)
{
	return input->directory && err->errnum == ENOENT;
}

bool fail_all_pruned(const char *directory, struct reel_error *err);

static inline bool input_is_on_wall_clock(const struct input *recording)
{
	return recording->info.run.has_clock && recording->info.run.has_times;
}

bool input_is_stream(const char *path);
/* Says what needs single samples, which the input lacks. Always returns false. */
bool fail_totals_only(const char *name, enum import_format format,
		      const struct analysis_options *options, struct reel_error *err);
