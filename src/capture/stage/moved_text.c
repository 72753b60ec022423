#include "capture/stage/moved_text.h"

#include <sys/mman.h>

#include "base/arena.h"
#include "capture/source/proc.h"
#include "capture/stage/open_mapped.h"
#include "process/program_text.h"
#include "symbol/elf/elf_file.h"

/* The VMAs of one binary are within this many of each other. */
enum { MAX_VMAS_APART = 8 };

struct text_search {
	struct io_job io;
	struct task_id task;
	uint64_t start, end;
	ARRAY(struct mmap_record) vmas, found;
	struct arena paths;
	bool is_out_of_memory;
};

static bool is_binary_path(const char *path)
{
	return path[0] == '/' && !mmap_is_anonymous(&(struct mmap_record){ .path = path });
}

bool may_be_moved_text(const struct address_space *maps, const struct mmap_record *mmap)
{
	if (!(mmap->protection & PROT_EXEC) || !mmap_is_anonymous(mmap))
		return false;
	const struct mapping *old = address_space_find(maps, mmap->start);

	if (!old || old->protection & PROT_EXEC)
		return old && is_binary_path(old->file->path);
	/* If data mappings are recorded, the pages may have been seen while they were writable. */
	const struct mapping *below = address_space_find(maps, mmap->start - 1);
	const struct mapping *above = address_space_find(maps, mmap->start + mmap->length);

	return below && above && is_binary_path(below->file->path) &&
	       strcmp(below->file->path, above->file->path) == 0;
}

static void add_vma(void *context, const struct mmap_record *vma)
{
	struct text_search *search = context;
	struct mmap_record copy = *vma;

	if (!(copy.path = arena_strdup(&search->paths, vma->path)) ||
	    !array_push(&search->vmas, copy))
		search->is_out_of_memory = true;
}

static bool overlaps(const struct mmap_record *vma, uint64_t start, uint64_t end)
{
	return vma->start < end && start < vma->start + vma->length;
}

static bool is_suspect(const struct text_search *search, size_t index)
{
	const struct mmap_record *vma = search->vmas.items;

	return index < search->vmas.count && vma[index].protection & PROT_EXEC &&
	       overlaps(&vma[index], search->start, search->end) && mmap_is_anonymous(&vma[index]);
}

static struct mmap_record place_segment(const struct mmap_record *vma,
					const struct elf_segment *segment, uint64_t bias)
{
	uint64_t slack = segment->offset % getpagesize();
	struct mmap_record text = *vma;

	text.start = bias + segment->address - slack;
	text.length = align_up(segment->size + slack, getpagesize());
	text.file_offset = segment->offset - slack;
	text.protection = PROT_READ | PROT_EXEC;
	return text;
}

/* The text must be executable from end to end, and partly anonymous. Whatever remains of the file's
 * own code must lie in it, or else the load bias was guessed wrong. */
static bool is_moved(const struct text_search *search, size_t near, const struct mmap_record *text)
{
	uint64_t end = text->start + text->length, covered = 0;
	bool has_suspect = false;

	for (size_t i = near - MIN(near, MAX_VMAS_APART);
	     i < MIN(search->vmas.count, near + MAX_VMAS_APART); i++) {
		const struct mmap_record *vma = &search->vmas.items[i];
		uint64_t vma_end = vma->start + vma->length;

		if (!(vma->protection & PROT_EXEC))
			continue;
		if (strcmp(vma->path, text->path) == 0) {
			if (vma->start < text->start || vma_end > end ||
			    vma->start - vma->file_offset != text->start - text->file_offset)
				return false;
		} else if (!overlaps(vma, text->start, end) || !mmap_is_anonymous(vma)) {
			continue;
		}
		has_suspect |= is_suspect(search, i);
		covered += MIN(vma_end, end) - MAX(vma->start, text->start);
	}
	return has_suspect && covered == text->length;
}

static void add_found(struct text_search *search, const struct mmap_record *text)
{
	array_for (earlier, &search->found)
		if (overlaps(earlier, text->start, text->start + text->length))
			return;
	search->is_out_of_memory |= !array_push(&search->found, *text);
}

/* lld packs segments, so the VMA's first page may belong to several, each with another bias. */
static void examine_binary(struct text_search *search, size_t index)
{
	const struct mmap_record *vma = &search->vmas.items[index];
	struct build_id id;
	SCOPED_CLOSE int fd = open_mapped_file(vma, &id);
	SCOPED_ELF elf = { 0 };

	if (fd < 0 || !elf_read(&elf, fd))
		return;
	array_for (own, &elf.segments) {
		struct mmap_record pages = place_segment(vma, own, 0);
		uint64_t into = vma->file_offset - pages.file_offset;

		if (own->type != PT_LOAD || into >= pages.length ||
		    !(own->flags & PF_X) != !(vma->protection & PROT_EXEC))
			continue;
		array_for (segment, &elf.segments) {
			struct mmap_record text =
				place_segment(vma, segment, vma->start - into - pages.start);

			if (segment->type == PT_LOAD && segment->flags & PF_X &&
			    is_moved(search, index, &text))
				add_found(search, &text);
		}
	}
}

static void run_search(struct io_job *io)
{
	struct text_search *search = (struct text_search *)io;

	proc_visit_maps(search->task, add_vma, search);
	for (size_t i = 0; i < search->vmas.count; i++)
		if ((is_suspect(search, i - 1) || is_suspect(search, i + 1)) &&
		    is_binary_path(search->vmas.items[i].path))
			examine_binary(search, i);
}

static void free_search(struct io_job *io)
{
	struct text_search *search = (struct text_search *)io;

	array_free(&search->vmas);
	array_free(&search->found);
	arena_free(&search->paths);
	free(search);
}

void put_moved_text(struct buffer *out, struct io_pool *pool, const struct sample_id *sample_id,
		    uint64_t start, uint64_t end)
{
	struct text_search *search = malloc(sizeof *search);

	out->failed |= !search;
	if (!search)
		return;
	*search = (struct text_search){ .io = { .run = run_search, .free = free_search },
					.task = { .pid = sample_id->pid, .tid = sample_id->tid },
					.start = start,
					.end = end };
	if (io_pool_run(pool, &search->io)) {
		out->failed |= search->is_out_of_memory;
		array_for (text, &search->found)
			put_mmap_record(out, text, sample_id);
	}
	io_job_put(&search->io);
}
