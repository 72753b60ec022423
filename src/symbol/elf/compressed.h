/* The compression that ELF files hold or come in. */
#pragma once

#include "symbol/elf/elf_file.h"

/* The size of a compressed section once unpacked; 0 if its header is not credible. */
uint64_t uncompressed_size(const struct elf_file *elf, const struct elf_section *section);
bool decompress_section(const struct elf_file *elf, const struct elf_section *section,
			uint8_t *into, size_t size);

/* Replaces the buffer's contents with the section's, unpacked. A NUL follows them. */
bool elf_read_section(const struct elf_file *elf, const struct elf_section *section,
		      struct buffer *into);

/* A nameless file with the contents of these xz, gzip or zstd bytes, or -1. */
int decompress_to_memfd(const struct buffer *compressed);
