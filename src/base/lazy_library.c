#include "base/lazy_library.h"

#include <dlfcn.h>

void *lazy_library_find(struct lazy_library *library, const char *name)
{
	if (library->has_failed)
		return NULL;
	library->handle = library->handle ?: dlopen(library->soname, RTLD_LAZY);
	void *function = library->handle ? dlsym(library->handle, name) : NULL;

	if (function)
		return function;
	library->has_failed = true;
	fail(library->err, REEL_UNSUPPORTED, "cannot load %s, which %s needs: %s", library->soname,
	     library->purpose, dlerror());
	advise(library->err, "install %s", library->package);
	return NULL;
}
