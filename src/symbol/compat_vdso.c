/* A 64-bit process may exchange its vdso for the 32-bit one, as CRIU does. A child does so here,
 * and writes out what it gets. */
#include "symbol/compat_vdso.h"

#include "base/common.h"

#ifdef __x86_64__

#include <asm/prctl.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"

enum { MAX_VDSO_AREA = 256 * KIB };

/* The vdso and the pages of kernel data that go with it. */
struct vdso_area {
	uintptr_t start, end;
};

static bool find_own_area(struct vdso_area *area)
{
	SCOPED_BUFFER maps = { 0 };

	*area = (struct vdso_area){ 0 };
	if (!read_file(AT_FDCWD, "/proc/self/maps", &maps) || !*buffer_string(&maps))
		return false;
	for (char *text = (char *)maps.data, *line; (line = strsep(&text, "\n"));) {
		if (strchr(line, '/') || (!strstr(line, " [vdso]") && !strstr(line, " [vvar")))
			continue;
		uintptr_t start = strtoull(line, &line, 16);

		area->start = area->start ?: start;
		area->end = strtoull(line + 1, NULL, 16);
	}
	return area->start && area->end - area->start <= MAX_VDSO_AREA;
}

/* Runs in the child. It has only one of the threads, and no vdso, so it makes only system calls. */
static long write_compat_vdso(struct vdso_area own, uint8_t *room, int fd)
{
	if (syscall(SYS_munmap, own.start, own.end - own.start) != 0 ||
	    syscall(SYS_munmap, room, MAX_VDSO_AREA) != 0)
		return EXIT_FAILURE;
	long size = syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, room);

	/* The image follows the data pages, whose number depends on the kernel. Some of those
	 * fault, so the kernel does the reading. */
	for (long at = 0; size > 0 && at < MAX_VDSO_AREA; at += 4 * KIB) {
		uint32_t magic = 0;

		if (syscall(SYS_pwrite64, fd, room + at, SELFMAG, 0) == SELFMAG &&
		    syscall(SYS_pread64, fd, &magic, SELFMAG, 0) == SELFMAG &&
		    magic == (ELFMAG0 | ELFMAG1 << 8 | ELFMAG2 << 16 | ELFMAG3 << 24))
			return syscall(SYS_pwrite64, fd, room + at, size, 0) != size;
	}
	return EXIT_FAILURE;
}

/* The child has no exit signal, so neither a handler of SIGCHLD nor a plain wait() sees it. */
static bool run_child(struct vdso_area own, uint8_t *room, int fd)
{
	sigset_t all, before;
	int status = -1;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	long child = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);

	if (child == 0)
		syscall(SYS_exit_group, write_compat_vdso(own, room, fd));
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) == child &&
	       status == 0;
}

int open_compat_vdso(void)
{
	SCOPED_CLOSE int fd = memfd_create("vdso32", MFD_CLOEXEC);
	struct vdso_area own;

	if (fd < 0 || !find_own_area(&own))
		return -1;
	/* This reserves the place where the child will ask for it. */
	void *room = mmap(NULL, MAX_VDSO_AREA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return -1;
	bool ok = run_child(own, room, fd);

	munmap(room, MAX_VDSO_AREA);
	return ok ? move_fd(&fd) : -1;
}

#else

int open_compat_vdso(void)
{
	return -1;
}

#endif
