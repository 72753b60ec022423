#include <fcntl.h>

#include "base/file.h"
#include "input.h"
#include "symbol/identity.h"
#include "view/fields.h"
#include "view/hits.h"

struct buildid_list_options {
	struct command_input input;
	bool only_hit, of_kernel;
};

static const struct flag flags[] = {
	{ 'H', "with-hits", NULL, set_true, offsetof(struct buildid_list_options, only_hit),
	  "show only the binaries that a sample or its call chain hit" },
	{ 'k', "kernel", NULL, set_true, offsetof(struct buildid_list_options, of_kernel),
	  "show the running kernel's build-id instead" },
	{ 'v', "verbose", NULL, accept_always, 0, "accepted for compatibility; has no effect" },
	{ 0 },
};

static void put_binary(struct buffer *b, const char *id, const char *path)
{
	put_format(b, "%-40s ", id);
	put_name(b, path);
	put_u8(b, '\n');
}

static bool lists_path(const struct summary *summary, const char *path)
{
	array_for (entry, &summary->build_ids)
		if (strcmp(entry->path, path) == 0)
			return true;
	return false;
}

static bool put_recorded_ids(struct buffer *b, struct buildid_list_options *options,
			     struct reel_error *err)
{
	struct command_input *input = &options->input;
	SCOPED_SUMMARY summary = { 0 };
	SCOPED(hits_free) struct dso_hits hits;

	hits_init(&hits);
	if (!input_open(input, (struct reader_options){ .by_time = options->only_hit }, err))
		return false;
	for (const struct record *record; (record = input_next(input));)
		if (!summary_add(&summary, record, err) ||
		    (options->only_hit && !hits_add(&hits, record, err)))
			return false;
	if (!summary_finish(&summary, reader_metadata(input->reader), err))
		return false;
	array_for (entry, &summary.build_ids)
		if (!options->only_hit || hits_include(&hits, entry))
			put_binary(b, describe_build_id(&entry->build_id).text, entry->path);
	array_for (hit, &hits.paths.entries) {
		const char *path = hit->bytes;

		/* The kernel calls anonymous memory "//anon". */
		if (path[0] == '/' && path[1] != '/' && !lists_path(&summary, path))
			put_binary(b, "", path);
	}
	return true;
}

static bool build_id_of_path(const char *path, struct build_id *id)
{
	SCOPED_CLOSE int fd = path ? open_regular(AT_FDCWD, path, 0) : -1;

	return fd >= 0 && build_id_of_file(fd, id);
}

static bool list_build_ids(struct buildid_list_options *options, struct reel_error *err)
{
	SCOPED_BUFFER text = { 0 };
	struct build_id id;

	if (options->of_kernel && !build_id_of_kernel(&id))
		return fail(err, REEL_UNSUPPORTED,
			    "/sys/kernel/notes has no build-id for this kernel");
	if (options->of_kernel || build_id_of_path(options->input.path, &id))
		put_format(&text, "%s\n", describe_build_id(&id).text);
	else if (!put_recorded_ids(&text, options, err))
		return false;
	return print_buffer(&text, err);
}

extern const struct command buildid_list_command;

static int run_buildid_list(int argc, char **argv)
{
	struct buildid_list_options options = { 0 };
	struct reel_error err;

	input_parse_flags(&buildid_list_command, argc, argv, &options, &options.input);
	return input_finish(&options.input, list_build_ids(&options, &err), &err);
}

const struct command buildid_list_command = {
	.name = "buildid-list",
	.summary = "show the build-ids of the binaries in a recording",
	.usage = "[FLAGS] [FILE]",
	.description = "Shows every build-id in a recording's header or records, with the binary's "
		       "path. Given an ELF file, shows that file's build-id.",
	.groups = (const struct flag_group[]){ { "Input", input_flags,
						 offsetof(struct buildid_list_options, input) },
					       { "Output", flags },
					       { 0 } },
	.absent = "-m --kernel-maps",
	.run = run_buildid_list,
};
