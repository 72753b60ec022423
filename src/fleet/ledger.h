/* The ids of the summaries that have been pushed, kept in a file beside them. With it a restart
 * symbolizes nothing twice. It holds only the latest, and losing it costs only a resend. */
#pragma once

#include "base/error.h"
#include "base/map.h"

/* Zeroed means closed. */
struct ledger {
	char *path;
	struct map ids;
	bool recalls; /* else it knows only what this process adds */
};

bool ledger_open(struct ledger *ledger, const char *dir, bool recalls, struct reel_error *err);
void ledger_close(struct ledger *ledger);
bool ledger_add(struct ledger *ledger, uint64_t id, struct reel_error *err);

static inline bool ledger_has(const struct ledger *ledger, uint64_t id)
{
	return map_find(&ledger->ids, id);
}
