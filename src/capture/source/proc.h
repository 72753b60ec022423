/* Asks the kernel about tasks that are running now. */
#pragma once

#include "events/target.h"
#include "format/sideband.h"

/* A zombie still exists. This needs no access to the task, and no /proc. */
bool task_exists(struct task_id task);
/* Returns false if /proc is missing, or belongs to another pid namespace. */
bool proc_shows_our_pids(void);

typedef void vma_visitor(void *context, const struct mmap_record *vma);
/* Visits the lines of a thread's maps file, in order of address. Returns false if there are none,
 * or if they could not all be read, in which case errno says why. */
bool proc_visit_maps(struct task_id task, vma_visitor *visit, void *context);

/* Parses a number in a /proc file, and skips the delimiter after it. */
uint64_t take_proc_field(char **text, int base);
