/* Collects what went wrong with binaries, for one sorted list at the end. Thread-safe. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "symbol/identity.h"

/* Why a binary has no symbols. */
enum binary_fault {
	BINARY_FOUND,
	BINARY_ABSENT,
	BINARY_DIFFERENT,   /* the file here is another build, or the kernel is another one */
	BINARY_OTHER_INODE, /* it has no id, and the file here is not the one that was mapped */
	BINARY_UNREADABLE,  /* no permission, or not ELF */
	BINARY_HIDDEN,	    /* the kernel shows its addresses as zeros */
};

struct symbol_warnings {
	pthread_mutex_t lock;
	struct intern entries;
	struct map unnamed; /* samples by object file; see symbol/stripped_advice.h */
};

void symbol_warn_missing(struct symbol_warnings *warnings, const char *path,
			 const struct build_id *id, enum binary_fault fault);
/* The file given with --vmlinux is not the image of a recorded kernel. */
void symbol_warn_wrong_vmlinux(struct symbol_warnings *warnings, const char *path);
/* The file is newer than a recording that has no build-id for it. */
void symbol_warn_newer(struct symbol_warnings *warnings, const char *path);
/* A table could not be loaded because the file changed or vanished after it was first opened. */
void symbol_warn_lost(struct symbol_warnings *warnings, const char *path);
/* The binary has split DWARF, and neither that .dwo file nor a package has the unit. */
void symbol_warn_missing_dwo(struct symbol_warnings *warnings, const char *path, const char *dwo);
/* The file was used. It gets a warning if it has another stamp when the warnings are sent. */
void symbol_warn_if_changed(struct symbol_warnings *warnings, const char *path,
			    const struct file_stamp *stamp);

void symbol_warnings_send(struct symbol_warnings *warnings, const struct notices *notices);
