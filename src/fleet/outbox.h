/* Where summaries go: a directory for good, or a spool and from there a server. */
#pragma once

#include "fleet/ledger.h"
#include "fleet/sender.h"

#define DEFAULT_SPOOL_SIZE (256 * MIB)

/* Everything that this points to must outlive the outbox. */
struct outbox_options {
	struct destination_options to; /* its `url` may be a directory's path */
	struct retention retention;    /* of a directory */
	const char *spool;	       /* holds a directory for each server; NULL for the default */
	uint64_t spool_size;	       /* 0 for the default */
	bool skips_pushed;	       /* what earlier processes pushed is not pushed again */
	bool resends;		       /* not even to a server that would count it twice */
};

/* Zeroed means closed. */
struct outbox {
	const struct outbox_options *options;
	struct summary_dir dir;
	struct retention retention;
	struct ledger ledger;
	struct sender sender; /* its destination is NULL for a directory */
	uint64_t written, pruned;
	size_t unsent; /* written since the last flush */
};

/* Does not use the network. */
bool outbox_open(struct outbox *outbox, const struct outbox_options *options,
		 struct reel_error *err);
void outbox_close(struct outbox *outbox);

/* The summary is safe on return. It may not have been sent yet. */
bool outbox_put(struct outbox *outbox, const struct profile *summary, unsigned workers,
		struct reel_error *err);
/* Sends what it can without waiting, and then prunes. */
bool outbox_flush(struct outbox *outbox, struct reel_error *err);

/* Whether summaries are waiting for a server that has failed; see the sender for why. */
static inline bool outbox_is_stuck(const struct outbox *outbox)
{
	return outbox->sender.status != SEND_DONE;
}

/* The summaries that were meant for a server, and will never reach it. */
static inline uint64_t outbox_dropped(const struct outbox *outbox)
{
	return outbox->sender.destination ? outbox->pruned + outbox->sender.rejected : 0;
}
