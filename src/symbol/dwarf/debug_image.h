/* A debug file, opened with libdw. libdw would unpack every section, large ones that we never read
 * among them, and before version 0.189 cannot unpack zstd. So it is given a private view of the
 * file in which the wanted sections are already unpacked, and the others are absent. */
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
