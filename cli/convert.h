/* What `convert`, `data convert`, `view` and `diff` share. */
#pragma once

#include "analysis.h"
#include "export/ctf/ctf.h"
#include "symbol/source_files.h"

struct conversion {
	struct analysis_args args;
	const char *format; /* NULL: chosen by the output's extension */
	const char *output;
	enum { WEIGHT_DEFAULT, WEIGHT_PERIOD, WEIGHT_SAMPLES } weight;
	struct ctf_options ctf;
	bool with_source;
	struct source_options sources;
};

extern const struct flag ctf_flags[], page_flags[];

/* Returns the exit status. */
int convert(struct conversion *conversion);

/* Call this after analysis_args_open. */
bool refuse_input_as_output(const struct analysis_args *args, const char *output,
			    struct reel_error *err);

/* The name of a flag that was given and is for CTF alone, or NULL. */
const char *given_ctf_flag(const struct conversion *conversion);
bool prepare_ctf(struct conversion *conversion, struct reel_error *err);
bool write_ctf(struct conversion *conversion, struct reel_error *err);
