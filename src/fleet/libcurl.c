#include "fleet/libcurl.h"

#include <dlfcn.h>
#include <link.h>

/* A static program has no dynamic section. */
#pragma weak _DYNAMIC

static void *open_libcurl(struct reel_error *err)
{
	/* It would get a second copy of libc, in which libcurl's resolver cannot start threads. */
	if (!_DYNAMIC) {
		fail(err, REEL_UNSUPPORTED,
		     "the static build cannot use HTTP, which needs libcurl");
		error_advise(err,
			     "use the ordinary build, or push to a directory here and push that "
			     "directory on from a machine that has one");
		return NULL;
	}
	void *library =
		dlopen("libcurl.so.4", RTLD_LAZY) ?: dlopen("libcurl-gnutls.so.4", RTLD_LAZY);

	if (!library) {
		fail(err, REEL_UNSUPPORTED, "cannot load libcurl, which HTTP needs: %s", dlerror());
		error_advise(err, "install libcurl4, or your distribution's libcurl");
	}
	return library;
}

bool libcurl_load(struct libcurl *curl, struct reel_error *err)
{
	void *library = open_libcurl(err);
	bool has_all = true;

	if (!library)
		return false;
#define FIND(name) has_all &= (curl->name = dlsym(library, "curl_" #name)) != NULL;
	LIBCURL_FUNCTIONS(FIND)
#undef FIND
	if (!has_all) {
		fail(err, REEL_UNSUPPORTED, "this machine's libcurl is too old");
		return advise(err, "install libcurl 7.62 or later");
	}
	CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);

	return !code ||
	       fail(err, REEL_SYSTEM, "cannot start libcurl: %s", curl->easy_strerror(code));
}
