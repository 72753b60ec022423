/* libcurl, loaded at run time. Linking it would add some thirty libraries to every command's start.
 */
#pragma once

/* Its type-checking macros would replace the calls through the table. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/error.h"

#define LIBCURL_FUNCTIONS(X) \
	X(easy_cleanup)      \
	X(easy_getinfo)      \
	X(easy_init)         \
	X(easy_perform)      \
	X(easy_setopt)       \
	X(easy_strerror)     \
	X(free)              \
	X(global_init)       \
	X(slist_append)      \
	X(slist_free_all)    \
	X(url)               \
	X(url_cleanup)       \
	X(url_get)           \
	X(url_set)

struct libcurl {
#define DECLARE(name) typeof(curl_##name) *(name);
	LIBCURL_FUNCTIONS(DECLARE)
#undef DECLARE
};

/* The library stays loaded, so there is nothing to free. Not thread-safe before libcurl 7.84. */
bool libcurl_load(struct libcurl *curl, struct reel_error *err);
