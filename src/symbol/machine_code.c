#include "symbol/machine_code.h"

#include "symbol/jit/code.h"
#include "symbol/jit/jit.h"
#include "symbol/kernel/kernel.h"
#include "symbol/registry.h"

/* A symbol with no size runs on to the next, which may be far away. */
#define MAX_FUNCTION_SIZE (16 * MIB)

struct code_origin {
	struct object_file *file;
	struct kernel_symbols *kernel;
};

static void *new_origin(const void *context)
{
	const struct binary *binary = context;
	struct code_origin *origin = binary ? malloc(sizeof *origin) : NULL;

	if (origin)
		*origin = (struct code_origin){ binary->file, binary->kernel };
	return origin;
}

static const struct shared_type origin_type = { .load = new_origin, .free = free };

void binary_note_origin(struct binary *binary, struct buffer *key)
{
	shared_get(binary->owner->cache, &origin_type, key, binary);
}

time_t origin_mtime(struct symbol_cache *cache, struct buffer *key)
{
	const struct code_origin *origin = shared_get(cache, &origin_type, key, NULL);
	const struct elf_file *layout = origin ? object_file_layout(origin->file) : NULL;

	return layout && !layout->is_immutable ? layout->stamp.mtime : 0;
}

static bool fail_no_binary(struct reel_error *err)
{
	fail(err, REEL_UNSUPPORTED, "its binary cannot be found");
	return advise(err, "add the recorded build with 'perfreel buildid-cache --add', or give "
			   "--symfs or --debuginfod");
}

static bool read_from_file(struct function_code *code, struct reel_error *err)
{
	const struct elf_file *layout = object_file_layout(code->file);
	struct symbol symbol;

	if (!layout || !object_file_address(code->file, code->start, &code->address) ||
	    !(object_file_symbol(code->file, code->start, &symbol) ||
	      object_file_function(code->file, code->start, &symbol)))
		return fail_no_binary(err);
	code->machine = layout->machine;
	return object_file_read(code->file, code->start, MIN(symbol.size, MAX_FUNCTION_SIZE),
				&code->bytes) ||
	       fail_no_binary(err);
}

static bool read_from_kernel(struct function_code *code, struct reel_error *err)
{
	struct symbol symbol;

	code->address = code->start;
	if (function_code_symbol(code, code->start, &symbol) &&
	    kernel_read_code(code->kernel, code->start, MIN(symbol.size, MAX_FUNCTION_SIZE),
			     &code->bytes, &code->machine))
		return true;
	fail(err, REEL_UNSUPPORTED, "the kernel's code cannot be read");
	return advise(err, "give --vmlinux, or run as root on the recorded kernel, if that has "
			   "/proc/kcore");
}

bool function_code_of_binary(struct function_code *code, struct symbol_cache *cache,
			     struct buffer *key, uint64_t start, struct reel_error *err)
{
	const struct code_origin *origin = shared_get(cache, &origin_type, key, NULL);

	if (!origin) {
		fail(err, REEL_UNSUPPORTED, "the input does not lead to its machine code");
		return advise(err, "only the binaries of a recording can be annotated; "
				   "--source-only needs no code");
	}
	*code = (struct function_code){ .start = start,
					.file = origin->file,
					.kernel = origin->kernel };
	return origin->kernel ? read_from_kernel(code, err) : read_from_file(code, err);
}

bool function_code_of_jit(struct function_code *code, struct symbol_cache *cache, int32_t pid,
			  uint64_t start, const char *name, struct reel_error *err)
{
	code->start = code->address = start;
	code->jit_function = jit_read_code(cache, pid, start, name, &code->jit, &code->bytes);
	if (code->jit_function) {
		code->machine = code->jit->end.machine;
		return true;
	}
	fail(err, REEL_UNSUPPORTED, "no jitdump has its code");
	return advise(err, "a JIT map has only names; record with --jit, which asks for a jitdump "
			   "where the runtime can write one");
}

void function_code_free(struct function_code *code)
{
	buffer_free(&code->bytes);
}

size_t function_code_source(const struct function_code *code, uint64_t address,
			    struct source_frame frames[SOURCE_MAX_FRAMES])
{
	if (code->kernel)
		return kernel_source(code->kernel, address, true, frames);
	if (code->file)
		return object_file_source(code->file, address, true, frames);
	const struct jit_line *line = jit_code_line(code->jit, code->jit_function, address);

	if (line)
		*frames = (struct source_frame){ .file = line->file, .line = line->line };
	return line != NULL;
}

bool function_code_symbol(const struct function_code *code, uint64_t address, struct symbol *symbol)
{
	*symbol = (struct symbol){ 0 };
	if (code->kernel) {
		kernel_find_symbol(code->kernel, address, symbol);
	} else if (code->jit) {
		const struct jit_function *function = jit_code_find(code->jit, address, UINT64_MAX);

		*symbol = function ? function->symbol : *symbol;
	} else {
		array_for (segment, &object_file_layout(code->file)->segments)
			if (segment->type == PT_LOAD &&
			    address - segment->address < segment->size &&
			    object_file_symbol(code->file,
					       address - segment->address + segment->offset,
					       symbol))
				symbol->start += segment->address - segment->offset;
	}
	return symbol->name;
}
