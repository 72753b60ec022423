/* Puts kernel records in time order. Input is a few sorted runs, one from each ring in each round,
 * so this merges runs where they lie, and neither sorts nor copies records. Past its memory limit
 * it merges what it holds into a temporary file, which becomes one more run. */
#pragma once

#include "format/metadata.h"

struct sorter;

struct sorter *sorter_new(const struct metadata *metadata, uint64_t memory_limit,
			  struct reel_error *err);
/* Accepts NULL. Release held blocks first. */
void sorter_free(struct sorter *sorter);

/* Whether a record with no time should still wait its turn, because its event gives none a time.
 * Other such records take effect at once. */
bool sorter_wants_untimed(const struct sorter *sorter, const struct record *record);
bool sorter_add(struct sorter *sorter, const struct record *record, struct reel_error *err);
/* A FINISHED_ROUND that is not taken as one. Telling of it keeps the run around it in one piece. */
void sorter_skip_round(struct sorter *sorter, const struct record *record);
/* A round has ended, so nothing still to come is older than the round before it. */
void sorter_end_round(struct sorter *sorter);
void sorter_end_input(struct sorter *sorter);

/* Gives the next record that is due, valid until the next call, or NULL. After either end, call it
 * until NULL before adding more. */
bool sorter_next(struct sorter *sorter, const struct record **record, struct reel_error *err);
/* How many records came too late for their place. */
uint64_t sorter_late_count(const struct sorter *sorter);
