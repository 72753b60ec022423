/* A JIT that makes a function grown_N for each byte on stdin, and spins in it until the next byte.
 * 'r' rewrites a map with only the new function, as a JVM does, and 'q' quits. x86-64 only.
 * Usage: growing-jit map|dump, which writes tmp/perf-PID.map or jit-PID.dump in this directory. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { STRIDE = 16 };

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void start_dump(FILE *file)
{
	struct {
		uint32_t magic, version, size, machine, padding, pid;
		uint64_t time, flags;
	} header = { 0x4a695444, 1, sizeof header, 62, 0, getpid(), now(), 0 };

	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
		_exit(1);
	fwrite(&header, sizeof header, 1, file);
}

static void put_load(FILE *file, uintptr_t code, int number)
{
	struct {
		uint32_t kind, size;
		uint64_t time;
		uint32_t pid, tid;
		uint64_t vma, address, code_size, index;
		char name[8], code[STRIDE];
	} load = {
		0, sizeof load, now(), getpid(), getpid(), code, code, STRIDE, number, "grown_N"
	};

	load.name[6] = '0' + number;
	fwrite(&load, sizeof load, 1, file);
}

int main(int argc, char **argv)
{
	static const uint8_t spin[] = { 0xff, 0xcf, 0x75, 0xfc, 0xc3 }; /* dec %edi; jnz; ret */
	int is_map = argc > 1 && strcmp(argv[1], "map") == 0;
	uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32], order;

	mkdir("tmp", 0700);
	snprintf(path, sizeof path, is_map ? "tmp/perf-%d.map" : "jit-%d.dump", getpid());
	FILE *file = fopen(path, "w+");

	if (!file || code == MAP_FAILED)
		return 1;
	if (!is_map)
		start_dump(file);
	for (int number = 0; number < 10 && read(0, &order, 1) == 1 && order != 'q'; number++) {
		memcpy(code, spin, sizeof spin);
		if (is_map && order == 'r' && !freopen(path, "w", file))
			return 1;
		if (is_map)
			fprintf(file, "%lx %x grown_%d\n", (unsigned long)code, STRIDE, number);
		else
			put_load(file, (uintptr_t)code, number);
		fflush(file);
		while (!poll(&(struct pollfd){ .fd = 0, .events = POLLIN }, 1, 20))
			((void (*)(int))code)(10000000);
		code += STRIDE;
	}
	return 0;
}
