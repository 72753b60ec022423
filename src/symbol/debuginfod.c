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

/* Only the function for sources takes a path. */
static int fetch(const char *function, const struct build_id *id, const char *path)
{
	SCOPED(close_library) void *library = open_library();

	if (!library)
		return -1;
	void *(*begin)(void) = dlsym(library, "debuginfod_begin");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	void *find = dlsym(library, function);
	int (*find_file)(void *, const unsigned char *, int, char **) = find;
	int (*find_source)(void *, const unsigned char *, int, const char *, char **) = find;
	void *client = begin && end && find ? begin() : NULL;

	if (!client)
		return -1;
	int fd = path ? find_source(client, id->bytes, id->size, path, NULL)
		      : find_file(client, id->bytes, id->size, NULL);

	end(client);
	return MAX(fd, -1);
}

int debuginfod_fetch(const struct build_id *id, enum debuginfod_kind kind)
{
	return fetch(kind == DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable"
						   : "debuginfod_find_debuginfo",
		     id, NULL);
}

int debuginfod_fetch_source(const struct build_id *id, const char *path)
{
	return fetch("debuginfod_find_source", id, path);
}
