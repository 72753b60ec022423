/* The machine code of a function, from the build that was recorded.
 *
 * A profile names its DSOs but holds no binary. So each DSO's origin is noted in the symbol cache
 * as samples are read, under a key that the profile can give again. */
#pragma once

#include "base/buffer.h"
#include "symbol/binary.h"

/* Every function here modifies the key. */

void binary_note_origin(struct binary *binary, struct buffer *key);
/* 0 if it is unknown, as it is for a copy in the store. */
time_t origin_mtime(struct symbol_cache *cache, struct buffer *key);

struct function_code {
	uint16_t machine; /* EM_* */
	uint64_t start;	  /* as an offset; see symbol/binary.h */
	uint64_t address; /* of the first byte, as the linker gave it */
	struct buffer bytes;

	struct object_file *file;
	struct kernel_symbols *kernel;
	const struct jit_code *jit;
	const struct jit_function *jit_function;
};

#define SCOPED_CODE SCOPED(function_code_free) struct function_code

/* Both fill in a zeroed `code`, which is valid as long as the cache. */
bool function_code_of_binary(struct function_code *code, struct symbol_cache *cache,
			     struct buffer *key, uint64_t start, struct reel_error *err);
bool function_code_of_jit(struct function_code *code, struct symbol_cache *cache, int32_t pid,
			  uint64_t start, const char *name, struct reel_error *err);
void function_code_free(struct function_code *code);

/* These take and give addresses like code->address. See binary_source and binary_symbol. */
size_t function_code_source(const struct function_code *code, uint64_t address,
			    struct source_frame frames[SOURCE_MAX_FRAMES]);
bool function_code_symbol(const struct function_code *code, uint64_t address,
			  struct symbol *symbol);
