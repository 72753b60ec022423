/* Makes the content id (base/build_id.h) of an ELF file that has no GNU build-id. Recordings and
 * the store hold these ids, so the way that they are computed must never change. */
#pragma once

#include "symbol/elf/elf_file.h"

/* Reads at most a few tens of MiB. Returns false, with an empty id, if the file cannot be read. */
bool elf_content_id(struct elf_file *elf, struct build_id *id);
/* The same, and false too if the file is not ELF. */
bool content_id_of_file(int fd, struct build_id *id);
/* Whether the file has this build-id or content id. */
bool file_has_id(int fd, const struct build_id *id);
