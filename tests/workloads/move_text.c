/* move_text HOW WHERE: puts the code of `hot` on anonymous pages, as servers do to get huge ones,
 * prints a line, and runs main;run;hot. WHERE is "program", or a library built with -DLIBRARY.
 * HOW is "mmap" or "mremap" for one page; "all" for the whole text of a library; or "unload", which
 * leaves a copy of the code where the library was, as a JIT might by chance.
 * A third argument makes it run until it is killed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

/* It has a page to itself, and uses nothing outside it. */
__attribute__((noinline, aligned(PAGE))) void hot(void)
{
	for (volatile long i = 0; i < 40000000;)
		i++;
}

__attribute__((noinline, aligned(PAGE))) void run(void (*function)(void), int is_endless)
{
	for (;;) {
		function();
		if (!is_endless)
			return;
	}
}

#ifndef LIBRARY
static char *start, copy[16 * PAGE];
static size_t size = PAGE;

static int widen_to_segment(struct dl_phdr_info *info, size_t info_size, void *context)
{
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		size_t first = info->dlpi_addr + each->p_vaddr;

		if (each->p_type == PT_LOAD && (size_t)start - first < each->p_memsz) {
			start = (char *)(first & -PAGE);
			size = (first % PAGE + each->p_memsz + PAGE - 1) & -PAGE;
			return 1;
		}
	}
	return 0;
}

int main(int argc, char **argv)
{
	void *library = strcmp(argv[2], "program") ? dlopen(argv[2], RTLD_NOW) : NULL;
	void (*function)(void) = library ? dlsym(library, "hot") : hot;
	int remaps = strcmp(argv[1], "mremap") == 0;

	start = (char *)function;
	if (strcmp(argv[1], "all") == 0)
		dl_iterate_phdr(widen_to_segment, NULL);
	memcpy(copy, start, size);
	if (library && strcmp(argv[1], "unload") == 0)
		dlclose(library);
	char *pages =
		mmap(remaps ? NULL : start, size, RW, ANONYMOUS | (remaps ? 0 : MAP_FIXED), -1, 0);

	mprotect(memcpy(pages, copy, size), size, PROT_READ | PROT_EXEC);
	if (remaps)
		mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start);
	puts("moved");
	fflush(stdout);
	run(function, argc > 3);
	return 0;
}
#endif
