/* Reads compressed ELF sections and compressed ELF files. */
#pragma once

#include "symbol/elf/elf_file.h"

/* Returns the uncompressed size of a compressed section, or 0 if its header is implausible. */
uint64_t uncompressed_size(const struct elf_file *elf, const struct elf_section *section);
/* It goes through the section cache, which explains `may_map`. */
bool decompress_section(const struct elf_file *elf, const struct elf_section *section,
			uint8_t *into, size_t size, bool may_map);

/* Replaces the buffer's contents with the section's, decompressed and NUL-terminated. */
bool elf_read_section(const struct elf_file *elf, const struct elf_section *section,
		      struct buffer *into);

/* Decompresses xz, gzip or zstd data into a memfd. Returns -1 on failure. */
int decompress_to_memfd(const struct buffer *compressed);
