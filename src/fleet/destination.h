/* A server that takes summaries. The spool, the retries and their backoff are the caller's. */
#pragma once

#include <stdatomic.h>

#include "profile/profile.h"

enum send_status {
	SEND_DONE,
	SEND_RETRY,    /* the server is down or busy */
	SEND_BLOCKED,  /* nothing can be sent until someone mends a password, a table or the like */
	SEND_REJECTED, /* the server will never take one of these summaries */
};

/* Everything that this points to must outlive the destination. */
struct destination_options {
	const char *url;
	const char *password_file, *ca_file; /* may be NULL */
	bool create;			     /* make the tables, if they are missing */
	const char *cluster;		     /* for `create`; may be NULL */
	struct notices notices;
	const atomic_bool *cancel; /* may be NULL; once it is set, a request ends with SEND_RETRY */
};

/* Each kind embeds this first. Opening one checks the options, and does not use the network. */
struct destination {
	size_t max_batch;    /* the most summaries that `send` takes */
	bool counts_repeats; /* the server has no id by which to spot a summary that it has */

	/* May be NULL. Called before the first send, and again until it is SEND_DONE. */
	enum send_status (*prepare)(struct destination *self, struct reel_error *err);
	/* Each summary is one imported file, with its id and times in `origin`. After any status
	 * but SEND_DONE, some may have arrived, and all may be sent again. */
	enum send_status (*send)(struct destination *self, const struct profile *summaries,
				 size_t count, struct reel_error *err);
	void (*close)(struct destination *self);
};
