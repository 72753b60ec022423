/* From a sample's addresses to its frames. Each worker has a resolver of its own. */
#pragma once

#include "analysis/addr_cache.h"

struct resolver *resolver_new(struct symbolizer *shared, struct reel_error *err);
/* Accepts NULL. */
void resolver_free(struct resolver *resolver);

/* Turns to this entry's process and time. The entry must outlive the calls that follow. */
void resolver_enter(struct resolver *resolver, const struct entry *entry);
/* For when serials start again, or files have changed their modules. */
void resolver_forget_maps(struct resolver *resolver);
/* The innermost frame at the sample's ip, or the mark that stands for a wait. */
const struct frame *resolver_leaf(struct resolver *resolver, const struct sample *sample);
/* Fills in all but the id. The frames and the addresses last until the next call. */
void resolver_stack(struct resolver *resolver, const struct sample *sample,
		    const struct frame *leaf, struct stack *stack, const uint64_t **addresses);
/* Whether that call's frame pointers led from user code to nothing, or to something not code. */
bool resolver_lacks_callers(const struct resolver *resolver);
/* What that call found in the copy of the stack; nothing if it unwound none. */
struct callers resolver_callers(const struct resolver *resolver);

/* When memory runs out, those carry on with marks for frames, and this is false. */
bool resolver_check(const struct resolver *resolver, struct reel_error *err);
