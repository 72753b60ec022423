/* What the recorder and the BPF program share. It is compiled for both. */
#pragma once

#include <linux/types.h>

enum {
	PYTHON_MAX_ENTRIES = 1024, /* of one stack */
	PYTHON_MAX_TEXT = 1024,	   /* bytes of a name or a path */
	PYTHON_MAX_LINE_TABLE = 24 * 1024,
	PYTHON_MAX_PROCESSES = 16384,
	PYTHON_MAX_OBJECT = 256, /* bytes that are read of a frame or a code object */
};

/* Byte offsets in the structs of one CPython version. Those that it lacks are 0. */
struct python_layout {
	__u16 minor;
	__u16 runtime_interpreters;
	__u16 interpreter_next, interpreter_threads;
	__u16 thread_next, thread_id;
	__u16 thread_frame; /* in 3.11 and 3.12, of the _PyCFrame that leads to the frame */
	__u16 cframe_frame, cframe_previous;
	__u16 frame_code, frame_previous, frame_instruction, frame_owner, frame_size;
	__u16 code_name, code_file, code_first_line, code_line_table, code_first_traceable;
	__u16 code_size;		/* from 3.11, the bytecode starts here */
	__u16 ascii_size, compact_size; /* of the headers of the two compact kinds of string */
};

/* These are the same in every version. */
enum {
	PYTHON_OBJECT_TYPE = 8,
	PYTHON_OBJECT_LENGTH = 16, /* of bytes, and of a string */
	PYTHON_BYTES_DATA = 32,
	PYTHON_STRING_STATE = 32,
	PYTHON_STRING_WIDTH_SHIFT = 2, /* three bits of the state */
	PYTHON_STRING_IS_COMPACT = 1 << 5,
	PYTHON_STRING_IS_ASCII = 1 << 6,
	PYTHON_OWNER_GENERATOR = 1,
	PYTHON_OWNER_C_STACK = 3, /* or more */
};

/* Identifies one exec by the addresses in its mm_struct. A fork keeps them, so a child has Python
 * frames before the recorder has heard of it. Unlike a pid, they are the same in every namespace.
 */
struct python_exec {
	__u64 start_code, end_code, start_stack;
};

struct python_process {
	__u64 runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	struct python_layout layout;
};

enum python_message { PYTHON_MESSAGE_CODE, PYTHON_MESSAGE_STACK };

/* Describes a code object before the first stack that has it. */
struct python_code_message {
	__u32 type;
	__u32 minor;
	__u64 id;
	__u32 first_line;
	__u32 name_size, file_size, line_table_size; /* in bytes; the three follow in this order */
	__u32 name_width, file_width;		     /* bytes for each character */
};

/* A frame, or the point at which C code entered the interpreter to run the frames before it. */
struct python_entry {
	__u64 value;  /* the code's id, or an address in that C frame of the eval function */
	__s32 offset; /* in the bytecode, in bytes */
	__u32 is_call_from_c;
};

struct python_stack_message {
	__u32 type;
	__u32 count; /* of the entries that follow, innermost first */
	__u32 pid, tid;
	__u64 exec; /* a hash of the python_exec */
	__u64 time;
	__u16 minor;
	__u16 has_sample_time; /* else the time is on CLOCK_MONOTONIC, just before the sample's */
	__u32 is_too_deep;
};
