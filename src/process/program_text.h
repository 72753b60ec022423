/* Recognizes a program that moves its own text to anonymous memory, as servers do to get huge
 * pages. The code stays at its addresses, so the file still describes it.
 *
 * The kernel reports no munmap, so an anonymous mapping over a library's text may as well be JIT
 * code that came after a dlclose(). Only the program itself is never unloaded. */
#pragma once

#include "format/sideband.h"

/* Whether no binary is behind the mapping: it is anonymous, shared memory, or on hugetlbfs. */
bool mmap_is_anonymous(const struct mmap_record *mmap);

/* Zeroed means unknown. */
struct program_text {
	uint64_t start, end;
	bool is_awaited;    /* since an exec, which maps the program before its interpreter */
	bool may_span_data; /* the kernel first maps a PIE's lowest segment over the whole image */
};

/* Call this for each mapping that takes effect. */
void program_text_note(struct program_text *text, const struct mmap_record *mmap);
/* Whether the mapping only gives the text other pages, and so is best ignored. */
bool program_text_is_moved_by(const struct program_text *text, const struct mmap_record *mmap);
