#include "process/program_text.h"

#include <sys/mman.h>

#define HUGE_PAGE_SIZE (UINT64_C(2) * MIB)

bool mmap_is_anonymous(const struct mmap_record *mmap)
{
	static const char *const starts[] = { "//anon",	   "[anon", "/anon_hugepage", "/memfd:",
					      "/dev/zero", "/SYSV", "/dev/hugepages/" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(mmap->path, starts[i]))
			return true;
	/* /proc/PID/maps does not show that flag. */
	return mmap->flags & MAP_HUGETLB || strstr(mmap->path, "/libhugetlbfs.tmp.");
}

void program_text_note(struct program_text *text, const struct mmap_record *mmap)
{
	if (text->is_awaited && mmap->protection & PROT_EXEC && mmap->path[0] == '/' &&
	    mmap->path[1] != '/')
		*text = (struct program_text){ .start = mmap->start,
					       .end = mmap->start + mmap->length,
					       .may_span_data = !mmap->file_offset };
}

bool program_text_is_moved_by(const struct program_text *text, const struct mmap_record *mmap)
{
	uint64_t end = mmap->start + mmap->length;

	if (likely(mmap->start >= text->end || end <= text->start) || !mmap_is_anonymous(mmap))
		return false;
	if ((mmap->start | end) % HUGE_PAGE_SIZE)
		return !text->may_span_data && mmap->start >= text->start && end <= text->end;
	/* Some round the text outwards to whole huge pages. */
	return mmap->start + HUGE_PAGE_SIZE > text->start && end < text->end + HUGE_PAGE_SIZE;
}
