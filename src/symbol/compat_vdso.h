/* The vdso that this kernel gives to 32-bit processes. */
#pragma once

/* Returns a memfd with a copy of it, or -1. It needs x86-64 and CONFIG_CHECKPOINT_RESTORE, but no
 * 32-bit process and no privilege. */
int open_compat_vdso(void);
