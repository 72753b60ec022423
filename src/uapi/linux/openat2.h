/* The system's header, which came with Linux 5.6, or else what we use of it. */
#pragma once

#if __has_include_next(<linux/openat2.h>)
#include_next <linux/openat2.h>
#else
#include <linux/types.h>

struct open_how {
	__u64 flags, mode, resolve;
};

#define RESOLVE_IN_ROOT 0x10
#endif
