#include "capture/python/layouts.h"

/* For 64-bit builds with the GIL. tests/workloads/python-layout.c derives each row from that
 * version's headers, and checks it. */
/* clang-format off */
static const struct python_version versions[] = {
	{
		.layout = {
			.minor = 8, .runtime_interpreters = 32, .interpreter_next = 0,
			.interpreter_threads = 8,
			.thread_next = 8, .thread_id = 176, .thread_frame = 24,
			.frame_code = 32, .frame_previous = 24, .frame_instruction = 104,
			.frame_size = 108,
			.code_name = 112, .code_file = 104, .code_first_line = 40,
			.code_line_table = 120, .code_size = 128,
			.ascii_size = 48, .compact_size = 72,
		},
	},
	{
		.layout = {
			.minor = 9, .runtime_interpreters = 32, .interpreter_next = 0,
			.interpreter_threads = 8,
			.thread_next = 8, .thread_id = 176, .thread_frame = 24,
			.frame_code = 32, .frame_previous = 24, .frame_instruction = 104,
			.frame_size = 108,
			.code_name = 112, .code_file = 104, .code_first_line = 40,
			.code_line_table = 120, .code_size = 128,
			.ascii_size = 48, .compact_size = 72,
		},
	},
	{
		.layout = {
			.minor = 10, .runtime_interpreters = 32, .interpreter_next = 0,
			.interpreter_threads = 8,
			.thread_next = 8, .thread_id = 176, .thread_frame = 24,
			.frame_code = 32, .frame_previous = 24, .frame_instruction = 96,
			.frame_size = 100,
			.code_name = 112, .code_file = 104, .code_first_line = 40,
			.code_line_table = 120, .code_size = 128,
			.ascii_size = 48, .compact_size = 72,
		},
	},
	{
		.layout = {
			.minor = 11, .runtime_interpreters = 40, .interpreter_next = 0,
			.interpreter_threads = 16,
			.thread_next = 8, .thread_id = 152, .thread_frame = 56, .cframe_frame = 8,
			.cframe_previous = 16,
			.frame_code = 32, .frame_previous = 48, .frame_instruction = 56,
			.frame_owner = 69, .frame_size = 70,
			.code_name = 128, .code_file = 112, .code_first_line = 72,
			.code_line_table = 136, .code_first_traceable = 168, .code_size = 184,
			.ascii_size = 48, .compact_size = 72,
		},
	},
	{
		.layout = {
			.minor = 12, .runtime_interpreters = 40, .interpreter_next = 0,
			.interpreter_threads = 72,
			.thread_next = 8, .thread_id = 136, .thread_frame = 56, .cframe_frame = 0,
			.cframe_previous = 8,
			.frame_code = 0, .frame_previous = 8, .frame_instruction = 56,
			.frame_owner = 70, .frame_size = 71,
			.code_name = 128, .code_file = 112, .code_first_line = 68,
			.code_line_table = 136, .code_first_traceable = 176, .code_size = 192,
			.ascii_size = 40, .compact_size = 56,
		},
	},
	{
		.layout = {
			.minor = 13,
			.thread_next = 8, .thread_id = 152, .thread_frame = 72,
			.frame_code = 0, .frame_previous = 8, .frame_instruction = 56,
			.frame_owner = 70, .frame_size = 71,
			.code_name = 128, .code_file = 112, .code_first_line = 68,
			.code_line_table = 136, .code_first_traceable = 184, .code_size = 200,
			.ascii_size = 40, .compact_size = 56,
		},
		.debug = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72,
		},
	},
	{
		.layout = {
			.minor = 14,
			.thread_next = 8, .thread_id = 152, .thread_frame = 72,
			.frame_code = 0, .frame_previous = 8, .frame_instruction = 56,
			.frame_owner = 74, .frame_size = 75,
			.code_name = 128, .code_file = 112, .code_first_line = 68,
			.code_line_table = 136, .code_first_traceable = 192, .code_size = 208,
			.ascii_size = 40, .compact_size = 56,
		},
		.debug = {
			.runtime_interpreters = 40, .interpreter_next = 64,
			.interpreter_threads = 72,
		},
	},
};
/* clang-format on */

const struct python_version *python_version_find(unsigned minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].layout.minor == minor)
			return &versions[i];
	return NULL;
}

static bool read_offset(struct cursor table, size_t position, __u16 *offset)
{
	take_bytes(&table, position);
	uint64_t value = take_u64(&table);

	*offset = value;
	return !table.failed && value <= UINT16_MAX;
}

bool python_layout_of_build(const struct python_version *version, struct cursor runtime,
			    struct python_layout *layout)
{
	static const char cookie[8] = { 'x', 'd', 'e', 'b', 'u', 'g', 'p', 'y' };
	const struct python_debug_offsets *debug = &version->debug;

	*layout = version->layout;
	if (!debug->runtime_interpreters)
		return true;
	return runtime.size >= sizeof cookie && memcmp(runtime.data, cookie, sizeof cookie) == 0 &&
	       read_offset(runtime, debug->runtime_interpreters, &layout->runtime_interpreters) &&
	       read_offset(runtime, debug->interpreter_next, &layout->interpreter_next) &&
	       read_offset(runtime, debug->interpreter_threads, &layout->interpreter_threads);
}
