/* The system's header, and what we use of statx() that came after Linux 4.18. */
#pragma once

#include_next <linux/stat.h>

#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif
