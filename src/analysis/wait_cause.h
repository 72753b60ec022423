/* Why a thread waited, and who ended that. */
#pragma once

#include "analysis/entry.h"
#include "tracepoint/sched.h"

/* A stream's causes, which last as long as it does. Only the ordered pass adds to them. */
struct wait_causes {
	struct intern causes, wakers;
};

/* NULL when memory runs out. The strings are static, or from name_waker. */
const struct wait_cause *wait_cause_get(struct wait_causes *causes, struct wait_cause wanted);
void wait_causes_free(struct wait_causes *causes);

/* `known` caches what each kernel address of one machine means. Zeroed means empty. */

/* From the kernel's frames in the sample that the thread left the CPU with. */
const char *find_wait_reason(struct map *known, const struct entry *leaving);
/* "COMM:TID", "[timer]" or "[interrupt]". NULL when memory runs out. */
const char *name_waker(struct wait_causes *causes, struct map *known, const struct entry *waking,
		       const struct sample *fields, bool is_in_interrupt);

/* The reason that a kernel function's name gives, or NULL. In a stack, the outermost one holds. */
const char *wait_reason_in(const char *function);
