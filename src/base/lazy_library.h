/* A library that few commands need, and whose relocations would slow every start. The ordinary
 * build loads it when first used, and the static build links it in. */
#pragma once

#include "base/error.h"

/* Apply these to a list of function names: LIST(LAZY_WEAK), and LIST(LAZY_MEMBER) in a struct. */
#define LAZY_WEAK(name) extern typeof(name)(name) __attribute__((weak));
#define LAZY_MEMBER(name) typeof(name) *(name);
/* Fills in a member of `*table`. It needs a `struct lazy_library library` in scope. */
#define LAZY_BIND(name) table->name = (name) ?: (typeof(name) *)lazy_library_find(&library, #name);

struct lazy_library {
	const char *soname;
	const char *purpose; /* completes "which ... needs" */
	const char *package;
	void *handle; /* never closed */
	bool has_failed;
	struct reel_error *err; /* set on failure */
};

void *lazy_library_find(struct lazy_library *library, const char *name);
