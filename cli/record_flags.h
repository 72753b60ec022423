/* The flags of `record`. */
#pragma once

#include "capture/options.h"
#include "flags.h"

struct record_flags {
	struct record_options options;
	struct arena strings; /* of the labels */
	bool is_quiet, is_dry_run;
	unsigned verbosity;
	/* Flags for sample fields set these, so that each also has its --no- form. */
	bool address, time, period, raw, cpu, identifier, weight, transaction;
	bool physical_address, data_page_size, code_page_size;
	bool no_inherit, inherit;
};

extern const struct flag_group record_flag_groups[];
/* Those that `top` has too. */
extern const struct flag record_target_flags[], record_sampling_flags[];

struct record_flags record_flags_default(void);
/* Call this after parsing. It copies into `options` the flags that are not stored there
 * directly. */
void record_flags_apply(struct record_flags *flags);
void record_flags_free(struct record_flags *flags);
