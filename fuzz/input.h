/* Shared by the fuzz targets: the entry point, and a way to present the fuzzer's bytes as a
 * file. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct fuzz_input {
	int fd;
	char path[32];
};

static inline void input_close(struct fuzz_input *input)
{
	close_fd(&input->fd);
}

#define SCOPED_INPUT SCOPED(input_close) struct fuzz_input

static inline struct fuzz_input input_of(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { .fd = memfd_create("input", MFD_CLOEXEC) };

	if (!write_all(input.fd, data, size))
		abort();
	snprintf(input.path, sizeof input.path, "/proc/self/fd/%d", input.fd);
	return input;
}

/* Loading this machine's binaries would dominate the run time. */
#define NO_BINARIES ((struct symbol_options){ .symfs = "/dev/null", .kallsyms = "/dev/null" })
