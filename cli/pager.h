/* A pager for long text on a terminal. */
#pragma once

/* If stdout is a terminal, sends it through $PERF_PAGER, $PAGER or less from now on. Where none of
 * them can be started, or the choice is empty or "cat", stdout stays as it is. */
void pager_start(void);
/* Waits until the user has left the pager, if there is one. */
void pager_finish(void);
