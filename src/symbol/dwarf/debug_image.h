/* Opens a debug file with libdw, through a copy in anonymous memory that holds only the sections
 * we use, already decompressed. Given the file itself, libdw would map it, and so raise SIGBUS if
 * it were truncated; would decompress large sections that we never read; and before version 0.189
 * could not decompress zstd. */
#pragma once

#include <elfutils/libdw.h>

#include "symbol/elf/elf_file.h"

struct debug_image {
	uint8_t *view;
	size_t size;
	Elf *elf;
	Dwarf *dwarf;
};

/* Close the image even after a failure. */
bool debug_image_open(struct debug_image *image, const struct elf_file *file);
void debug_image_close(struct debug_image *image);
