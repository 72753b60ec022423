/* A pager for long text on a terminal. */
#pragma once

/* If stdout is a terminal, redirects it to $PERF_PAGER, $PAGER or less. stdout is unchanged if the
 * pager cannot be started, or if the variable is empty or "cat". */
void pager_start(void);
/* Waits for the pager to exit, if there is one. */
void pager_finish(void);
