/* Prints the row of src/capture/python/layouts.c for the CPython whose headers it is compiled with,
 * and fails if that file says anything else. */
#define Py_BUILD_CORE
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#endif

#include "capture/python/layouts.c"

#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#define CHECK(member, actual) check(#member, ours.member, actual)

static struct python_version ours;
static int mismatches;

static void check(const char *name, size_t stated, size_t actual)
{
	printf(".%s = %zu,%s\n", name, actual, stated == actual ? "" : " /* differs */");
	mismatches += stated != actual;
}

static void check_threads(void)
{
#if PY_MINOR_VERSION >= 13
	CHECK(debug.runtime_interpreters,
	      offsetof(_PyRuntimeState, debug_offsets.runtime_state.interpreters_head));
	CHECK(debug.interpreter_next,
	      offsetof(_PyRuntimeState, debug_offsets.interpreter_state.next));
	CHECK(debug.interpreter_threads,
	      offsetof(_PyRuntimeState, debug_offsets.interpreter_state.threads_head));
#else
	CHECK(layout.runtime_interpreters, offsetof(_PyRuntimeState, interpreters.head));
	CHECK(layout.interpreter_next, offsetof(PyInterpreterState, next));
#if PY_MINOR_VERSION >= 11
	CHECK(layout.interpreter_threads, offsetof(PyInterpreterState, threads.head));
#else
	CHECK(layout.interpreter_threads, offsetof(PyInterpreterState, tstate_head));
#endif
#endif
	CHECK(layout.thread_next, offsetof(PyThreadState, next));
	CHECK(layout.thread_id, offsetof(PyThreadState, thread_id));
#if PY_MINOR_VERSION >= 13
	CHECK(layout.thread_frame, offsetof(PyThreadState, current_frame));
#elif PY_MINOR_VERSION >= 11
	CHECK(layout.thread_frame, offsetof(PyThreadState, cframe));
	CHECK(layout.cframe_frame, offsetof(_PyCFrame, current_frame));
	CHECK(layout.cframe_previous, offsetof(_PyCFrame, previous));
#else
	CHECK(layout.thread_frame, offsetof(PyThreadState, frame));
#endif
}

static void check_frames(void)
{
#if PY_MINOR_VERSION >= 13
	CHECK(layout.frame_code, offsetof(_PyInterpreterFrame, f_executable));
	CHECK(layout.frame_instruction, offsetof(_PyInterpreterFrame, instr_ptr));
#elif PY_MINOR_VERSION >= 11
	CHECK(layout.frame_code, offsetof(_PyInterpreterFrame, f_code));
	CHECK(layout.frame_instruction, offsetof(_PyInterpreterFrame, prev_instr));
#else
	CHECK(layout.frame_code, offsetof(PyFrameObject, f_code));
	CHECK(layout.frame_instruction, offsetof(PyFrameObject, f_lasti));
	CHECK(layout.frame_previous, offsetof(PyFrameObject, f_back));
	CHECK(layout.frame_size, END_OF(PyFrameObject, f_lasti));
#endif
#if PY_MINOR_VERSION >= 11
	CHECK(layout.frame_previous, offsetof(_PyInterpreterFrame, previous));
	CHECK(layout.frame_owner, offsetof(_PyInterpreterFrame, owner));
	CHECK(layout.frame_size, END_OF(_PyInterpreterFrame, owner));
	mismatches += (int)FRAME_OWNED_BY_GENERATOR != PYTHON_OWNER_GENERATOR;
#endif
#if PY_MINOR_VERSION >= 14
	mismatches += (int)FRAME_OWNED_BY_INTERPRETER != PYTHON_OWNER_C_STACK;
#elif PY_MINOR_VERSION >= 12
	mismatches += (int)FRAME_OWNED_BY_CSTACK != PYTHON_OWNER_C_STACK;
#endif
}

static void check_code(void)
{
	CHECK(layout.code_file, offsetof(PyCodeObject, co_filename));
	CHECK(layout.code_first_line, offsetof(PyCodeObject, co_firstlineno));
#if PY_MINOR_VERSION >= 11
	CHECK(layout.code_name, offsetof(PyCodeObject, co_qualname));
	CHECK(layout.code_line_table, offsetof(PyCodeObject, co_linetable));
	CHECK(layout.code_first_traceable, offsetof(PyCodeObject, _co_firsttraceable));
	CHECK(layout.code_size, offsetof(PyCodeObject, co_code_adaptive));
#elif PY_MINOR_VERSION == 10
	CHECK(layout.code_name, offsetof(PyCodeObject, co_name));
	CHECK(layout.code_line_table, offsetof(PyCodeObject, co_linetable));
	CHECK(layout.code_size, END_OF(PyCodeObject, co_linetable));
#else
	CHECK(layout.code_name, offsetof(PyCodeObject, co_name));
	CHECK(layout.code_line_table, offsetof(PyCodeObject, co_lnotab));
	CHECK(layout.code_size, END_OF(PyCodeObject, co_lnotab));
#endif
}

static void check_strings(void)
{
	const PyASCIIObject string = { .state = { .kind = 4, .compact = 1, .ascii = 1 } };

	CHECK(layout.ascii_size, sizeof(PyASCIIObject));
	CHECK(layout.compact_size, sizeof(PyCompactUnicodeObject));
	mismatches += load_u32(&string.state, false) !=
		      (4 << PYTHON_STRING_WIDTH_SHIFT | PYTHON_STRING_IS_COMPACT |
		       PYTHON_STRING_IS_ASCII);
}

_Static_assert(offsetof(PyObject, ob_type) == PYTHON_OBJECT_TYPE &&
		       offsetof(PyVarObject, ob_size) == PYTHON_OBJECT_LENGTH &&
		       offsetof(PyASCIIObject, length) == PYTHON_OBJECT_LENGTH &&
		       offsetof(PyASCIIObject, state) == PYTHON_STRING_STATE &&
		       offsetof(PyBytesObject, ob_sval) == PYTHON_BYTES_DATA,
	       "these are the same in every version");

int main(void)
{
	const struct python_version *version = python_version_find(PY_MINOR_VERSION);

	if (version)
		ours = *version;
	CHECK(layout.minor, PY_MINOR_VERSION);
	check_threads();
	check_frames();
	check_code();
	check_strings();
	return mismatches != 0;
}
