#include <stdio.h>

#include "flags.h"

/* The rows of perf's list, which programs read to learn what they may ask for. A row is on if we
 * do what perf needs that library for, whether or not we use the same one. */
static const struct {
	const char *name, *macro;
	bool is_on;
} build_options[] = {
	{ "aio", "HAVE_AIO_SUPPORT", true },
	{ "bpf", "HAVE_LIBBPF_SUPPORT", false },
	{ "debuginfod", "HAVE_DEBUGINFOD_SUPPORT", true },
	{ "dwarf", "HAVE_LIBDW_SUPPORT", true },
	{ "dwarf-unwind", "HAVE_DWARF_UNWIND_SUPPORT", true },
	{ "libdw-dwarf-unwind", "HAVE_LIBDW_SUPPORT", true },
	{ "libelf", "HAVE_LIBELF_SUPPORT", true },
	{ "libopencsd", "HAVE_CSTRACE_SUPPORT", false },
	{ "libperl", "HAVE_LIBPERL_SUPPORT", false },
	{ "libpfm4", "HAVE_LIBPFM", true },
	{ "libpython", "HAVE_LIBPYTHON_SUPPORT", false },
	{ "libslang", "HAVE_SLANG_SUPPORT", true },
	{ "libtraceevent", "HAVE_LIBTRACEEVENT", true },
	{ "lzma", "HAVE_LZMA_SUPPORT", true },
	{ "zlib", "HAVE_ZLIB_SUPPORT", true },
	{ "zstd", "HAVE_ZSTD_SUPPORT", true },
};

static const struct flag flags[] = {
	{ 0, "build-options", NULL, set_true, 0,
	  "also list which of perf's optional features it has, in perf's layout" },
	{ 0 },
};

extern const struct command version_command;

static int run_version(int argc, char **argv)
{
	bool with_options = strcmp(argv[0], "-vv") == 0;

	parse_flags(&version_command, argc, argv, &with_options);
	puts("perfreel " PERFREEL_VERSION);
	for (size_t i = 0; with_options && i < ARRAY_SIZE(build_options); i++)
		printf("%22s: [ %-3s ]  # %s\n", build_options[i].name,
		       build_options[i].is_on ? "on" : "OFF", build_options[i].macro);
	return EXIT_SUCCESS;
}

const struct command version_command = {
	.name = "version",
	.summary = "show the version",
	.usage = "[--build-options]",
	.groups = (const struct flag_group[]){ { "Output", flags }, { 0 } },
	.run = run_version,
};
