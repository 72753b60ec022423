/* Conditions on labels, as SQL over `summaries ARRAY JOIN series`. */
#pragma once

#include "base/buffer.h"
#include "query/conditions.h"

/* Appends " AND (...)" for each run of alternatives. */
void put_sql_conditions(struct buffer *sql, const struct conditions *conditions);
