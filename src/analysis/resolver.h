/* From a sample's registers and callchain to its frames. Each worker has a resolver of its own. */
#pragma once

#include "analysis/addr_cache.h"
#include "format/unwound.h"

struct resolver *resolver_new(struct reel_error *err);
/* Accepts NULL. */
void resolver_free(struct resolver *resolver);

/* Turns to this entry's process and time. The entry must outlive the calls that follow. */
void resolver_enter(struct resolver *resolver, const struct entry *entry);
/* The innermost frame at the sampled ip, or the pseudo frame that stands for a wait. */
const struct frame *resolver_leaf(struct resolver *resolver, const struct sample *sample);
/* The frames and the addresses last until the next call. */
void resolver_stack(struct resolver *resolver, const struct sample *sample,
		    const struct frame *leaf, struct stack *stack, const uint64_t **addresses);
/* Whether that stack's frame pointers led from user code to nothing, or to something not code. */
bool resolver_lacks_callers(const struct resolver *resolver);
/* The callers that were unwound for that stack; none if the sample has no stack copy. */
struct callers resolver_callers(const struct resolver *resolver);

/* Stack copies are unwound faster together. Forget the last group, and expect up to LANE_COUNT of
 * the samples that resolver_stack will be given next, in their order. A group must also be
 * forgotten before its records are freed. */
void resolver_forget_stacks(struct resolver *resolver);
void resolver_expect_stack(struct resolver *resolver, const struct entry *entry,
			   const struct sample *sample);
/* Enter an entry afterwards. */
void resolver_unwind_expected(struct resolver *resolver);

/* When memory runs out, the others go on with pseudo frames, and this fails. */
bool resolver_check(const struct resolver *resolver, struct reel_error *err);
