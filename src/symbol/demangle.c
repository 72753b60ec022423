#include "symbol/demangle.h"

#include <libiberty/demangle.h>

#include "symbol/itanium.h"

/* libiberty's stack use is proportional to the length of the name. */
enum { MAX_MANGLED_NAME = 4 * KIB };

static void put_piece(const char *batch, size_t size, void *b)
{
	put_bytes(b, batch, size);
}

static bool try_demangling(struct buffer *b, const char *name)
{
	size_t size = b->size;

	if (strlen(name) >= MAX_MANGLED_NAME)
		return name[1] == 'Z' && put_qualified_name(b, name);
	/* Rust's legacy mangling is also valid C++ mangling, so Rust is tried first. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, put_piece, b))
		return true;
	b->size = size;
	if (name[1] == 'Z' && cplus_demangle_v3_callback(name, DMGL_NO_RECURSE_LIMIT, put_piece, b))
		return true;
	b->size = size;
	return name[1] == 'Z' && put_qualified_name(b, name);
}

void put_demangled(struct buffer *b, const char *name, size_t size)
{
	const char *suffix = memchr(name, '@', size);
	size_t stem_size = suffix ? (size_t)(suffix - name) : size;

	if (stem_size > 2 && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')) {
		SCOPED_FREE char *stem = strndup(name, stem_size);

		if (stem && try_demangling(b, stem)) {
			/* A symbol version suffix is dropped, but "@plt" is kept. */
			if (size - stem_size == 4 && memcmp(name + stem_size, "@plt", 4) == 0)
				put_text(b, "@plt");
			return;
		}
	}
	put_bytes(b, name, size);
}
