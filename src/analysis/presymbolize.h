/* For a sink that rewrites: names each address of a record that any view might ask about, so that
 * the journal of the binaries holds it. The resolver has entered the record. */
#pragma once

#include "analysis/resolver.h"

/* For a sample, fills in its fields and the callers that were unwound, which last until the next
 * call. False for any other record. */
bool survey_record(struct resolver *resolver, const struct entry *entry, struct sample *fields,
		   struct callers *callers);
