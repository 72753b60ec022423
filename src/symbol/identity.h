/* Build-ids of files and of the running system. Each is false, with an empty id, if there is none.
 */
#pragma once

#include "base/build_id.h"

/* A few small reads; the descriptor's position stays where it is. */
bool build_id_of_file(int fd, struct build_id *id);
bool build_id_of_kernel(struct build_id *id);
/* The name is as in /proc/modules. */
bool build_id_of_module(const char *name, struct build_id *id);
/* Of the vdso of this process, and so of every 64-bit process. */
bool build_id_of_vdso(struct build_id *id);

/* A linker often gets the inode back that it has just freed, which only the generation shows. A
 * generation of 0 is unknown. */
bool file_is_inode(int fd, uint64_t inode, uint64_t generation);

/* A file that holds the image of that vdso, or -1. */
int open_own_vdso(void);
