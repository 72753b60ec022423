/* The plan for reading several inputs as one recording: which are files of one recorder's run, in
 * what order they start, and which need not be read at all. */
#pragma once

#include "analysis/options.h"
#include "analysis/probe.h"

struct analysis;

/* One run of a recorder, and so one host and one boot. */
struct run {
	size_t index;
	struct run_info info;
	time_t mtime; /* of its newest file */
	/* Added to its times, this gives times that compare with those of other runs. */
	uint64_t time_offset;
};

struct input {
	const char *path;
	enum import_format format; /* IMPORT_NONE for a recording */
	bool is_stream;		   /* it can be opened only once */
	struct input_file *file;   /* of a profile that is a stream */
	struct reader *reader;	   /* of the first recording, and of one that is a stream */

	/* The rest is for a recording. */
	struct input_info info;
	const struct run *run;
	size_t rank;		       /* its place in time order */
	uint64_t start;		       /* with the run's offset */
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
	input_list profiles;
	struct input *first; /* the first recording to be read, or else the first of all; or NULL */
	uint64_t size;	     /* of those to be read; 0 if unknown */
	unsigned max_open;   /* the most recordings that are open at once */
};

/* Fills in analysis->inputs and analysis->times. */
bool inputs_open(struct analysis *analysis, struct reel_error *err);
void inputs_free(struct inputs *inputs);

/* The options with which to read a recording. */
struct reader_options input_reader_options(const struct analysis *analysis,
					   const struct input *input);

bool input_is_stream(const char *path);
