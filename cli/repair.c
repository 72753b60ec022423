#include <inttypes.h>

#include "flags.h"
#include "message.h"
#include "rewrite/rewrite.h"

struct options {
	struct repair_options repair;
	string_list inputs;
};

#define AT(field) offsetof(struct options, field)

static const struct flag flags[] = {
	{ 'i', "input", "FILE", add_text, AT(inputs),
	  "a recording; several are joined in order (default: perf.data, or stdin when that is a "
	  "pipe)" },
	{ 'o', "output", "FILE", set_output, AT(repair.rewrite.output),
	  "the sealed file to write; never an input" },
	{ 'z', "compression-level", "[N]", set_level, AT(repair.rewrite.level),
	  "compress with zstd, at level 1 (default) to 22" },
	{ 0 },
};

static void show_repairing(uint64_t done, uint64_t total)
{
	show_progress("repairing", done, total);
}

/* Operands are more inputs, so that -i can be followed by a glob. */
static bool gather_inputs(struct options *o, char **operands, struct reel_error *err)
{
	if (!o->repair.rewrite.output) {
		fail(err, REEL_INVALID, "repair needs an output, since it never changes its input");
		return advise(err, "name one with -o");
	}
	if (*operands && o->inputs.count > 1) {
		fail(err, REEL_INVALID, "the place of '%s' among the inputs is unclear", *operands);
		return advise(err, "give -i before each input, or only before the first");
	}
	for (; *operands; operands++)
		if (!add_text(&o->inputs, *operands, err))
			return false;
	if (!o->inputs.count && !add_text(&o->inputs, input_path(NULL), err))
		return false;
	o->repair.inputs = o->inputs.items;
	o->repair.input_count = o->inputs.count;
	return true;
}

extern const struct command repair_command;

static int run_repair(int argc, char **argv)
{
	struct options o = {
		.repair.rewrite = { .notices = notices_up_to(NOTICE_INFO),
				    .progress = show_repairing },
	};
	struct repair_result found = { 0 };
	struct reel_error err;

	parse_flags(&repair_command, argc, argv, &o);
	bool is_whole = gather_inputs(&o, argv, &err) && repair(&o.repair, &found, &err);
	int status = is_whole ? EXIT_SUCCESS : report_error(&err);

	if (found.was_written)
		say("[ perfreel repair: Recovered %" PRIu64 " samples (%" PRIu64
		    " records, %.3f s) into %s ]",
		    found.samples, found.records,
		    (double)(found.last_time - found.first_time) / NS_PER_SECOND,
		    o.repair.rewrite.output);
	array_free(&o.inputs);
	return status;
}

const struct command repair_command = {
	.name = "repair",
	.summary = "make a sealed file from killed, cut or rotated recordings",
	.usage = "-i IN [-i IN2]... -o OUT [FLAGS]",
	.description =
		"Writes all that is readable in the inputs, perfreel's or perf's, as one file "
		"that perf reads. Give the files of 'perf record -z --switch-output' "
		"together and in order: each needs those before it. If an input is damaged, "
		"and not just cut short, the output is still written, and the exit status is 1.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.run = run_repair,
};
