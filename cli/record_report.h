/* The progress messages and the final summary of `record`. */
#pragma once

#include "record_flags.h"

struct record_observer record_observer(struct record_flags *flags);
void report_recording(const struct record_flags *flags, const struct record_totals *totals);
void report_loss(const struct record_options *options, const struct record_totals *totals);
