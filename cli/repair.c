#include <inttypes.h>

#include "flags.h"
#include "message.h"
#include "rewrite/rewrite.h"

struct repair_args {
	struct repair_options repair;
	string_list inputs;
};

#define AT(field) offsetof(struct repair_args, field)

static const struct flag flags[] = {
	{ 'i', "input", "FILE", add_text, AT(inputs),
	  "a recording; several are joined in order (default: perf.data, or stdin when that is a "
	  "pipe)" },
	{ 'o', "output", "FILE", set_output, AT(repair.rewrite.output),
	  "the file to write, which must not be an input" },
	{ 'z', "compression-level", "[N]", set_level, AT(repair.rewrite.level),
	  "compress with zstd, at level 1 (default) to 22" },
	{ 0 },
};

/* Operands are more inputs, so that -i can be followed by a glob. */
static bool gather_inputs(struct repair_args *o, char **operands, struct reel_error *err)
{
	if (!o->repair.rewrite.output) {
		fail(err, REEL_INVALID,
		     "repair needs an output, since it never modifies its input");
		return advise(err, "specify one with -o");
	}
	if (*operands && o->inputs.count > 1) {
		fail(err, REEL_INVALID, "the position of '%s' among the inputs is ambiguous",
		     *operands);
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
	struct repair_args o = {
		.repair.rewrite = { .notices = notices_up_to(NOTICE_INFO),
				    .progress = progress_of("repairing") },
	};
	struct repair_result result = { 0 };
	struct reel_error err;

	parse_flags(&repair_command, argc, argv, &o);
	bool ok = gather_inputs(&o, argv, &err) && repair(&o.repair, &result, &err);
	int status = ok ? EXIT_SUCCESS : report_error(&err);

	if (result.was_written)
		say("[ perfreel repair: Recovered %" PRIu64 " samples (%" PRIu64
		    " records, %.3f s) into %s ]",
		    result.samples, result.records,
		    (double)(result.last_time - result.first_time) / NS_PER_SECOND,
		    o.repair.rewrite.output);
	array_free(&o.inputs);
	return status;
}

const struct command repair_command = {
	.name = "repair",
	.summary = "recover a valid file from killed, truncated or rotated recordings",
	.usage = "-i IN [-i IN2]... -o OUT [FLAGS]",
	.description =
		"Writes everything that is readable in the inputs, from perfreel or perf, as one "
		"file "
		"that perf can read. Pass the files of 'perf record -z --switch-output' together "
		"and in order, because each depends on those before it. If an input is damaged, "
		"and not only truncated, the output is still written, but the exit status is 1.",
	.groups = (const struct flag_group[]){ { "Flags", flags }, { 0 } },
	.run = run_repair,
};
