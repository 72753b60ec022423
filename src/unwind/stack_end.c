#include "unwind/unwind.h"

static const struct {
	const char *reason, *remedy;
} ends[STACK_END_COUNT] = {
	[STACK_COMPLETE] = {
		.reason = "complete",
		.remedy = "nothing needs changing",
	},
	[STACK_COPY_TOO_SMALL] = {
		.reason = "stack copy too small",
		.remedy = "record with a larger copy (--call-graph dwarf,65528), "
			  "or with frame pointers (--call-graph fp)",
	},
	[STACK_COPY_CUT] = {
		.reason = "stack copy cut at an untouched page",
		.remedy = "build with -fno-omit-frame-pointer and record with --call-graph fp",
	},
	[STACK_BINARY_MISSING] = {
		.reason = "binary missing",
		.remedy = "give --symfs DIR with the recorded builds, or --debuginfod",
	},
	[STACK_NO_UNWIND_DATA] = {
		.reason = "no unwind data",
		.remedy = "build with -fasynchronous-unwind-tables or -fno-omit-frame-pointer",
	},
	[STACK_OTHER_STACK] = {
		.reason = "signal handler on its own stack",
		.remedy = "build with -fno-omit-frame-pointer and record with --call-graph fp",
	},
	[STACK_UNMAPPED_CODE] = {
		.reason = "code in no known mapping",
		.remedy = "if events were lost, record with a larger -m; if the program "
			  "switches stacks, record with --call-graph fp",
	},
	[STACK_NO_VECTOR_LENGTH] = {
		.reason = "SVE vector length unknown",
		.remedy = "record a hardware event, such as cycles, on Linux 6.1 or later; "
			  "or build with -fno-omit-frame-pointer",
	},
	[STACK_TOO_DEEP] = {
		.reason = "too many frames",
		.remedy = "raise the sysctl kernel.perf_event_max_stack, and record again",
	},
};

const char *stack_end_reason(enum stack_end end)
{
	return ends[end].reason;
}

const char *stack_end_remedy(enum stack_end end)
{
	return ends[end].remedy;
}
