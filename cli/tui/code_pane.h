/* An annotated function, opened at its hottest instruction. */
#pragma once

#include "view/annotate/annotate.h"

/* Runs until the user leaves it. Only the given rows of the profile count. */
bool browse_code(struct annotator *annotator, const struct profile *profile, uint32_t function,
		 const id_list *rows, enum graph_value value, struct reel_error *err);
