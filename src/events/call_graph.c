/* Parses the values of --call-graph and -j, which event terms also use. */
#include <stdio.h>

#include "events/spec.h"
#include "format/record.h"

bool parse_stack_size(const char *text, uint32_t *size, struct reel_error *err)
{
	uint64_t bytes;

	if (!parse_number(text, 0, UINT64_MAX, &bytes, err) && !parse_size(text, &bytes, err))
		bytes = 0;
	if (!bytes || bytes > RECORD_MAX_PADDED_SIZE) {
		fail(err, REEL_INVALID, "'%s' is not a stack size", text);
		return advise(err, "give a number of bytes up to %d, such as 16384",
			      RECORD_MAX_PADDED_SIZE);
	}
	*size = align_up(bytes, 8);
	return true;
}

bool parse_call_graph(const char *text, struct call_graph *call_graph, struct reel_error *err)
{
	static const struct {
		const char *name;
		enum call_graph_mode mode;
	} modes[] = {
		{ "fp", CALL_GRAPH_FP },   { "dwarf", CALL_GRAPH_DWARF },
		{ "lbr", CALL_GRAPH_LBR }, { "live", CALL_GRAPH_LIVE },
		{ "no", CALL_GRAPH_NONE }, { "none", CALL_GRAPH_NONE },
	};
	int length = strcspn(text, ",");
	const char *limit = text[length] ? text + length + 1 : NULL;
	uint64_t depth;

	*call_graph = (struct call_graph){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
		if (strncmp(text, modes[i].name, length) == 0 && !modes[i].name[length])
			call_graph->mode = modes[i].mode;
	if (!call_graph->mode) {
		fail(err, REEL_INVALID, "'%.*s' is not a call graph mode", length, text);
		return advise(err, "choose fp[,DEPTH], dwarf[,SIZE], live[,SIZE] or lbr");
	}
	if (!limit)
		return true;
	if (call_graph->mode == CALL_GRAPH_DWARF || call_graph->mode == CALL_GRAPH_LIVE)
		return parse_stack_size(limit, &call_graph->stack_size, err);
	if (call_graph->mode != CALL_GRAPH_FP)
		return fail(err, REEL_INVALID, "call graph '%.*s' takes no size", length, text);
	if (!parse_number(limit, 1, UINT16_MAX, &depth, err))
		return false;
	call_graph->max_depth = depth;
	return true;
}

/* Indexed by bit of branch_sample_type. The system's header may lack the last few. */
static const char *const branch_names[] = {
	"u",	    "k",	 "hv",	      "any",	  "any_call", "any_ret", "ind_call",
	"abort_tx", "in_tx",	 "no_tx",     "cond",	  "stack",    "ind_jmp", "call",
	"no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter",
};

static bool add_branch_bit(const char *name, uint64_t *branch_type, struct reel_error *err)
{
	struct suggestion nearest = { .word = name };

	for (size_t bit = 0; bit < ARRAY_SIZE(branch_names); bit++) {
		if (strcasecmp(name, branch_names[bit]) == 0) {
			*branch_type |= UINT64_C(1) << bit;
			return true;
		}
		suggest(&nearest, branch_names[bit]);
	}
	fail(err, REEL_INVALID, "'%s' is not a branch filter", name);
	if (*name && *nearest.best)
		return advise(err, "did you mean '%s'?", nearest.best);
	return advise(err, "filters include any, any_call, any_ret, ind_call, cond, u and k");
}

bool parse_branch_filter(const char *text, uint64_t *branch_type, struct reel_error *err)
{
	*branch_type = 0;
	do {
		size_t length = strcspn(text, ",");
		char name[64];

		snprintf(name, sizeof name, "%.*s", (int)MIN(length, sizeof name), text);
		if (!add_branch_bit(name, branch_type, err))
			return false;
		text += length;
	} while (*text++);
	if (!(*branch_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*branch_type |= PERF_SAMPLE_BRANCH_ANY;
	return true;
}
