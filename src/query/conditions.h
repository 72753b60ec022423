/* Conditions on labels, as --where gives them: KEY=GLOB and KEY!=GLOB. */
#pragma once

#include "base/error.h"
#include "profile/labels.h"

/* The glob is for fnmatch(3), with no flags. A string matches as put_printable shows it, a number
 * as its decimal text, and a sample that lacks the key has the empty value. */
struct label_condition {
	const char *key, *glob;
	bool is_negated;
	/* It holds if this condition does, or the one before it. Then both have one key, and
	 * neither is negated. */
	bool is_alternative;
};

/* Every run of alternatives must hold. Zeroed means that everything passes. */
struct conditions {
	ARRAY(struct label_condition) list;
	struct intern strings;
};

/* Among these texts, several KEY=GLOB on one key are alternatives. What was added earlier must
 * hold as well. */
bool conditions_add(struct conditions *conditions, const char *const *texts, size_t count,
		    struct reel_error *err);
void conditions_free(struct conditions *conditions);

/* The labels may be in any order. */
bool conditions_hold(const struct conditions *conditions, const struct label *labels, size_t count);

/* Fails if `key`, which `flag` named, is not among the `known` ones, and lists those. If the flag
 * takes more than labels, `other_keys` lists the rest. */
bool check_label_key(const struct intern *known, const char *flag, const char *key,
		     const char *other_keys, struct reel_error *err);
/* The same for the key of each condition. */
bool conditions_check_keys(const struct conditions *conditions, const struct intern *known,
			   struct reel_error *err);
