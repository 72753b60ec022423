/* Starts and ends things on demand. Each line of stdin is "VERB COUNT", answered with "done":
 *
 *   threads    starts and joins threads
 *   processes  runs this program
 *   binaries   runs copies of this program, each with a new build-id
 *   libraries  loads, calls and unloads copies of LIBRARY, each with a new build-id
 *   jit        maps a page of code at a new address, and unmaps it
 *   keep       the same, but leaves it mapped
 *   calls      calls getppid
 *
 * Usage: turnover [LIBRARY], where LIBRARY is this file built with -shared. The copies are made in
 * the working directory, and each is removed a few copies later. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COPIES_KEPT = 8, THREADS_AT_ONCE = 50 };

static const char *program, *library;
static pthread_t threads[THREADS_AT_ONCE];
static size_t thread_count;
static volatile unsigned long sink;

__attribute__((noinline)) void brief_work(void)
{
	for (long i = 0; i < 500000; i++)
		sink += i;
	syscall(SYS_getpgid, 0);
	sink++;
}

static const char *make_new_build(const char *original)
{
	static const char note[] = "\4\0\0\0\24\0\0\0\3\0\0\0GNU";
	static char bytes[1 << 22], path[32];
	static long serial;
	int from = open(original, O_RDONLY);
	ssize_t size = read(from, bytes, sizeof bytes);
	char *id = size > 0 ? memmem(bytes, size, note, sizeof note) : NULL;

	if (!id)
		errx(1, "%s has no build-id", original);
	serial++;
	memcpy(id + sizeof note, &serial, sizeof serial);
	snprintf(path, sizeof path, "./copy%ld", serial - COPIES_KEPT);
	unlink(path);
	snprintf(path, sizeof path, "./copy%ld", serial);
	int to = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);

	if (write(to, bytes, size) != size)
		err(1, "%s", path);
	close(from);
	close(to);
	return path;
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void join_threads(void)
{
	while (thread_count)
		pthread_join(threads[--thread_count], NULL);
}

/* Joining in batches keeps this quick on a busy machine. */
static void run_thread(void)
{
	if (thread_count == THREADS_AT_ONCE)
		join_threads();
	if (pthread_create(&threads[thread_count++], NULL, do_nothing, NULL))
		errx(1, "cannot start a thread");
}

static void spawn(const char *path)
{
	pid_t child;

	if (posix_spawn(&child, path, NULL, NULL, (char *[]){ "brief", NULL }, NULL))
		errx(1, "cannot run %s", path);
	waitpid(child, NULL, 0);
}

static void run_process(void)
{
	spawn(program);
}

static void run_binary(void)
{
	spawn(make_new_build(program));
}

static void run_library(void)
{
	void *handle = dlopen(make_new_build(library), RTLD_NOW);
	void (*work)(void) = handle ? dlsym(handle, "brief_work") : NULL;

	if (!work)
		errx(1, "%s", dlerror());
	work();
	dlclose(handle);
}

/* Like V8, this never uses an address twice. */
static void *map_code(void)
{
	static char *next = (char *)0x1000000000;

	next += 2 * getpagesize();
	if (mmap(next, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != next)
		err(1, "mmap");
	return next;
}

static void run_jit(void)
{
	munmap(map_code(), 1);
}

static void keep_code(void)
{
	map_code();
}

static void call(void)
{
	syscall(SYS_getppid);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} verbs[] = { { "threads", run_thread },  { "processes", run_process },
		      { "binaries", run_binary }, { "libraries", run_library },
		      { "jit", run_jit },	  { "keep", keep_code },
		      { "calls", call } };

	if (strcmp(argv[0], "brief") == 0) {
		brief_work();
		return 0;
	}
	program = argv[0];
	library = argc > 1 ? argv[1] : "";
	for (char line[32]; fgets(line, sizeof line, stdin);) {
		char *count = line + strcspn(line, " ");

		*count++ = 0;
		for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
			for (long left = strcmp(line, verbs[i].name) ? 0 : atol(count); left;
			     left--)
				verbs[i].run();
		join_threads();
		puts("done");
		fflush(stdout);
	}
	return 0;
}
