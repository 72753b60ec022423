/* Resolves one parsed event into event specs, using this machine's PMUs and tracepoints. */
#pragma once

#include "events/spec.h"

/* NAME[:SUFFIX][/TERMS/][[:]MODIFIERS], or a breakpoint. The strings are in the specs' arena. */
struct parsed_event {
	const char *text; /* the whole event, as written */
	const char *name;
	const char *suffix; /* a tracepoint's own name, or modifiers; or NULL */
	const char *terms;  /* or NULL */
	const char *modifiers;
	bool is_breakpoint;
	uint64_t address, length;
	uint32_t access; /* HW_BREAKPOINT_* */
};

/* Appends at least one event, each its own leader. After a failure, some may have been added. */
bool resolve_event(struct event_specs *specs, const struct parsed_event *parsed,
		   const struct event_sources *sources, struct reel_error *err);
