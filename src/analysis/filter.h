/* The filters, ready to be asked. They do not change during reading. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/time_ranges.h"
#include "base/intern.h"

struct filter {
	const struct filter_options *given;
	struct intern comms, events, dsos, symbols;
	struct time_ranges times;
	bool looks_at_threads, looks_at_leaves;
};

/* All but the times, which may need the inputs. */
bool filter_init(struct filter *filter, const struct filter_options *given, struct reel_error *err);
void filter_free(struct filter *filter);

bool filter_takes_thread(const struct filter *filter, const struct thread *thread);
bool filter_takes_leaf(const struct filter *filter, const struct frame *leaf);

static inline bool filter_takes_cpu(const struct filter *filter, int32_t cpu)
{
	return !filter->given->cpus.count || int_list_has(&filter->given->cpus, cpu);
}

/* Whether the name as a user typed it means this event: "cycles" means "cycles:ppp" too. */
bool event_name_matches(const char *event, const char *typed);
