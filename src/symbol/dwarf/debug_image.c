#include "symbol/dwarf/debug_image.h"

#include <sys/mman.h>

#include "symbol/elf/compressed.h"

static bool is_wanted(const struct elf_section *section)
{
	static const char *const names[] = {
		".debug_abbrev",   ".debug_addr",     ".debug_info",
		".debug_line",	   ".debug_line_str", ".debug_ranges",
		".debug_rnglists", ".debug_str",      ".debug_str_offsets",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (elf_section_is(section, names[i]))
			return true;
	return false;
}

/* The view has the file's layout, followed by room for the decompressed sections. Only the pages
 * that are read into take memory. */
static bool map_view(struct debug_image *image, const struct elf_file *file)
{
	size_t size = align_up(file->size, getpagesize());

	array_for (section, &file->sections)
		if (is_wanted(section) && (section->flags & SHF_COMPRESSED))
			size += align_up(uncompressed_size(file, section), getpagesize());
	void *view = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_NORESERVE | MAP_ANONYMOUS, -1, 0);
	if (view == MAP_FAILED)
		return false;
	image->view = view;
	image->size = size;
	return true;
}

static bool copy_to_view(struct debug_image *image, const struct elf_file *file, uint64_t offset,
			 uint64_t size)
{
	return offset <= file->size && elf_pread(file, offset, size, image->view + offset);
}

static size_t section_header_size(const struct elf_file *file)
{
	return file->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
}

/* Copies the headers, the section names, and the wanted sections that are not compressed. */
static bool copy_contents(struct debug_image *image, const struct elf_file *file)
{
	uint64_t budget = file->size; /* only sections that overlap can exceed it */

	for (size_t i = 1; i < file->sections.count; i++) {
		const struct elf_section *section = &file->sections.items[i];

		if (i != file->names_section &&
		    (!is_wanted(section) || (section->flags & SHF_COMPRESSED)))
			continue;
		if (section->size > budget ||
		    !copy_to_view(image, file, section->offset, section->size))
			return false;
		budget -= section->size;
	}
	return copy_to_view(image, file, 0, sizeof(Elf64_Ehdr)) &&
	       copy_to_view(image, file, file->sections_offset,
			    file->sections.count * section_header_size(file));
}

/* Decompresses the section to offset *free_at of the view, and updates `section` to match. */
static bool move_unpacked(struct debug_image *image, const struct elf_file *file,
			  struct elf_section *section, size_t *free_at)
{
	uint64_t size = uncompressed_size(file, section);

	if (align_up(size, getpagesize()) > image->size - *free_at ||
	    !decompress_section(file, section, image->view + *free_at, size, true))
		return false;
	section->offset = *free_at;
	section->size = size;
	section->flags &= ~SHF_COMPRESSED;
	*free_at += align_up(size, getpagesize());
	return true;
}

/* In a section header, sh_name and sh_type are followed by these four words. */
static void store_header(struct debug_image *image, const struct elf_file *file, size_t index,
			 const struct elf_section *section)
{
	const uint64_t words[] = { section->flags, section->address, section->offset,
				   section->size };
	uint8_t *header = image->view + file->sections_offset + index * section_header_size(file);

	store_u32(header + 4, section->type, file->swap);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (file->is_64)
			store_u64(header + 8 + 8 * i, words[i], file->swap);
		else
			store_u32(header + 8 + 4 * i, words[i], file->swap);
}

static bool prepare_sections(struct debug_image *image, const struct elf_file *file)
{
	size_t free_at = align_up(file->size, getpagesize());

	for (size_t i = 1; i < file->sections.count; i++) {
		struct elf_section section = file->sections.items[i];

		/* libdw recognizes a legacy .zdebug section by name, and decompresses it itself. */
		if (!is_wanted(&section))
			section.type = section.type == SHT_STRTAB ? SHT_STRTAB : SHT_NOBITS;
		else if ((section.flags & SHF_COMPRESSED) &&
			 !move_unpacked(image, file, &section, &free_at))
			return false;
		store_header(image, file, i, &section);
	}
	return true;
}

bool debug_image_open(struct debug_image *image, const struct elf_file *file)
{
	*image = (struct debug_image){ 0 };
	/* libelf reads the section offsets when it opens the view, so they must be final by
	 * then. */
	return map_view(image, file) && copy_contents(image, file) &&
	       prepare_sections(image, file) && elf_version(EV_CURRENT) != EV_NONE &&
	       (image->elf = elf_memory((char *)image->view, image->size)) &&
	       (image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL));
}

void debug_image_close(struct debug_image *image)
{
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	if (image->view)
		munmap(image->view, image->size);
	*image = (struct debug_image){ 0 };
}
