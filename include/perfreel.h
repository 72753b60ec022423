/* libperfreel: read, write and record Linux perf.data. */
#ifndef PERFREEL_H
#define PERFREEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum reel_status {
	REEL_OK = 0,
	REEL_INVALID,	  /* a wrong argument or option */
	REEL_SYSTEM,	  /* the system refused; errnum says why */
	REEL_NO_MEMORY,	  /* an allocation failed */
	REEL_CORRUPT,	  /* the input is damaged, or is no recording */
	REEL_UNSUPPORTED, /* sound, but past a limit or absent from this machine */
};

#define REEL_NO_OFFSET UINT64_MAX

/* What failed, where, and what to try. The caller owns it, so failing needs no allocation. */
struct reel_error {
	enum reel_status status;
	int errnum;	 /* an errno value, or 0 */
	uint64_t offset; /* in the input, or REEL_NO_OFFSET */
	char message[512];
	char advice[512]; /* may be empty */
};

#ifdef __cplusplus
}
#endif

#endif
