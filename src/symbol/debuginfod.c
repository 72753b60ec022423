#include "symbol/debuginfod.h"

#include <dlfcn.h>

/* RTLD_NODELETE, because unloading would run the destructors of libraries that do not expect it. */
static void *open_library(void)
{
	return dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
}

DEFINE_SCOPED(close_library, void, dlclose)

bool debuginfod_check(struct reel_error *err)
{
	const char *servers = secure_getenv("DEBUGINFOD_URLS");

	if (!servers || !*servers) {
		fail(err, REEL_INVALID, "--debuginfod has no server to ask");
		return advise(err, "set DEBUGINFOD_URLS to the address of one");
	}
	SCOPED(close_library) void *library = open_library();
	if (!library) {
		fail(err, REEL_SYSTEM, "--debuginfod cannot load its client: %s", dlerror());
		return advise(err, "install libdebuginfod1, or elfutils-debuginfod-client");
	}
	return true;
}

int debuginfod_fetch(const struct build_id *id, enum debuginfod_kind kind)
{
	SCOPED(close_library) void *library = open_library();

	if (!library)
		return -1;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	int (*find)(void *, const unsigned char *, int, char **) =
		dlsym(library, kind == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
							     : "debuginfod_find_debuginfo");
	void *client = begin && end && find ? begin() : NULL;
	if (!client)
		return -1;
	int fd = find(client, id->bytes, id->size, NULL);
	end(client);
	return MAX(fd, -1);
}
