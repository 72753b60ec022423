#include "capture/python/cpython.h"

#include <stdio.h>

#include "symbol/elf/elf_symbols.h"
#include "symbol/elf/fde_table.h"

enum { MAX_EVAL_SIZE = MIB };

/* Extension modules link against these, so even a stripped interpreter exports them. */
enum export {
	RUNTIME,
	CODE_TYPE,
	EVAL,
	EVAL_OF_ANY_VERSION,
	VERSION, /* from 3.11 */
	SINCE_3_10,
	SINCE_3_9,
	SINCE_3_8,
	ONLY_FREE_THREADED,
	TRACES_REFS, /* up to 3.12, such a build has larger objects */
	EXPORT_COUNT,
};

static const char *const export_names[EXPORT_COUNT] = {
	[RUNTIME] = "_PyRuntime",
	[CODE_TYPE] = "PyCode_Type",
	[EVAL] = "_PyEval_EvalFrameDefault",
	[EVAL_OF_ANY_VERSION] = "PyEval_EvalFrameEx",
	[VERSION] = "Py_Version",
	[SINCE_3_10] = "Py_NewRef",
	[SINCE_3_9] = "PyFrame_GetCode",
	[SINCE_3_8] = "Py_BytesMain",
	[ONLY_FREE_THREADED] = "_Py_DecRefShared",
	[TRACES_REFS] = "_Py_ForgetReference",
};

static bool find_exports(const struct elf_file *elf, struct elf_symbol exports[EXPORT_COUNT])
{
	SCOPED(elf_symbols_free) struct elf_symbols symbols = { 0 };
	const char *telltale = export_names[EVAL_OF_ANY_VERSION];

	/* Every binary of a recording comes here, and this rules out nearly all. */
	if (!elf_symbols_read(&symbols, elf, SHT_DYNSYM) || !symbols.names.size ||
	    !memmem(symbols.names.data, symbols.names.size, telltale, strlen(telltale)))
		return false;
	for (size_t i = 0; i < symbols.count; i++) {
		struct elf_symbol symbol = elf_symbol_at(&symbols, i);

		for (enum export wanted = 0; symbol.section && wanted < EXPORT_COUNT; wanted++)
			if (strcmp(symbol.name, export_names[wanted]) == 0)
				exports[wanted] = symbol;
	}
	return exports[EVAL_OF_ANY_VERSION].value;
}

/* Returns an offset beyond any file if the address has no bytes in this one. */
static uint64_t offset_of_address(const struct elf_file *elf, uint64_t address)
{
	array_for (segment, &elf->segments)
		if (segment->type == PT_LOAD && address - segment->address < segment->size)
			return address - segment->address + segment->offset;
	return INT64_MAX;
}

static struct cursor read_at(const struct elf_file *elf, uint64_t address, uint64_t size,
			     struct buffer *into)
{
	return elf_read_bytes(elf, offset_of_address(elf, address), size, into)
		       ? elf_cursor(elf, into)
		       : (struct cursor){ 0 };
}

/* Returns 0 for a version before 3.8. */
static unsigned minor_version(const struct elf_file *elf, const struct elf_symbol *exports)
{
	SCOPED_BUFFER bytes = { 0 };

	if (!exports[VERSION].value)
		return exports[SINCE_3_10].value  ? 10
		       : exports[SINCE_3_9].value ? 9
		       : exports[SINCE_3_8].value ? 8
						  : 0;
	struct cursor version = read_at(elf, exports[VERSION].value, sizeof(uint32_t), &bytes);

	return take_u32(&version) >> 16 & 0xff;
}

/* GCC moves the rare paths of a function to a separate range, which has no symbol in a stripped
 * file. On x86-64, nearly all conditional jumps that leave the function go there. Bytes that only
 * look like such a jump point anywhere, so a majority vote ignores them. */
static struct code_span find_cold_part(const struct elf_file *elf, const struct elf_symbol *eval)
{
	enum { JUMP_SIZE = 6 }; /* 0x0f, 0x8N, and the distance */
	SCOPED(fde_table_cleanup) struct fde_table *functions = fde_table_from_eh_frame(elf);
	SCOPED_BUFFER bytes = { 0 };
	struct cursor code = read_at(elf, eval->value, MIN(eval->size, MAX_EVAL_SIZE), &bytes);
	struct fde leader = { 0 }, target;
	size_t lead = 0;

	for (size_t at = 0; at + JUMP_SIZE <= code.size; at++) {
		if (code.data[at] != 0x0f || code.data[at + 1] >> 4 != 8)
			continue;
		uint64_t to = at + JUMP_SIZE + (int32_t)load_u32(code.data + at + 2, false);

		if (to < eval->size || !fde_table_find(functions, eval->value + to, &target))
			continue;
		if (!lead)
			leader = target;
		lead = target.start == leader.start ? lead + 1 : lead - 1;
	}
	return (struct code_span){ offset_of_address(elf, leader.start),
				   lead > 1 ? leader.end - leader.start : 0 };
}

static bool locate(struct cpython *cpython, const struct python_version *version,
		   const struct elf_file *elf, const struct elf_symbol *exports)
{
	SCOPED_BUFFER bytes = { 0 };
	struct cursor runtime =
		read_at(elf, exports[RUNTIME].value, PYTHON_DEBUG_OFFSETS_SIZE, &bytes);
	const struct elf_symbol *eval = &exports[EVAL];

	cpython->eval = (struct code_span){ offset_of_address(elf, eval->value), eval->size };
	uint64_t origin = eval->value - cpython->eval.offset;

	cpython->process.runtime = exports[RUNTIME].value - origin;
	cpython->process.code_type = exports[CODE_TYPE].value - origin;
	/* Later versions say themselves which C frame runs each Python frame. */
	if (version->layout.minor <= 10 && elf->machine == EM_X86_64)
		cpython->cold_eval = find_cold_part(elf, eval);
	return exports[RUNTIME].value && exports[CODE_TYPE].value && eval->value &&
	       python_layout_of_build(version, runtime, &cpython->process.layout);
}

/* Returns an adjective and a space for a build whose structs differ from the standard, or NULL. */
static const char *unsupported_kind(const struct elf_file *elf, const struct elf_symbol *exports,
				    unsigned minor)
{
	if (!elf->is_64)
		return "32-bit ";
	if (exports[ONLY_FREE_THREADED].value)
		return "free-threaded ";
	return exports[TRACES_REFS].value && minor <= 12 ? "reference-tracing " : NULL;
}

struct cpython *cpython_identify(int fd)
{
	SCOPED_ELF elf = { 0 };
	struct elf_symbol exports[EXPORT_COUNT] = { 0 };
	struct cpython *cpython;

	if (!elf_read(&elf, fd) || !elf_read_sections(&elf) || !find_exports(&elf, exports) ||
	    !(cpython = calloc(1, sizeof *cpython)))
		return NULL;
	unsigned minor = minor_version(&elf, exports);
	const struct python_version *version = python_version_find(minor);
	const char *kind = version ? unsupported_kind(&elf, exports, minor) : "";

	if (!kind && !locate(cpython, version, &elf, exports))
		kind = "modified ";
	if (!minor)
		strcpy(cpython->unsupported, "CPython before 3.8");
	else if (kind)
		snprintf(cpython->unsupported, sizeof cpython->unsupported, "%sCPython 3.%u", kind,
			 minor);
	return cpython;
}
