/* The system's header, and the system calls that we use which came after Linux 4.18. These have the
 * same numbers on x86-64 and aarch64. */
#pragma once

#include_next <sys/syscall.h>

#ifndef SYS_fsopen
#define SYS_fsopen 430
#define SYS_fsconfig 431
#define SYS_fsmount 432
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
