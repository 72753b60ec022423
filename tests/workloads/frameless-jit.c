/* A JIT whose code keeps no frame pointer, and whose jitdump has unwinding and line records. It
 * puts three functions in turn at one address, each with a frame of another size. x86-64 only.
 * Usage: frameless-jit [bare], where "bare" leaves the unwinding records out.
 * Right result: main;run;jitted_N;leaf, with jitted_N at line N of made.src. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PACKED __attribute__((packed))

enum { CODE_SIZE = 15, CALL_OFFSET = 7 };
enum { CODE_LOAD = 0, CODE_DEBUG_INFO = 2, CODE_UNWINDING_INFO = 4 };

static FILE *dump;
static volatile unsigned long sink;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void put_record(uint32_t kind, const void *body, uint32_t size)
{
	struct {
		uint32_t kind, size;
		uint64_t time;
	} prefix = { kind, sizeof prefix + size, now(CLOCK_MONOTONIC) };

	fwrite(&prefix, sizeof prefix, 1, dump);
	fwrite(body, size, 1, dump);
}

static void put_unwinding_info(uint8_t frame)
{
	struct PACKED {
		uint64_t size, header_size, mapped_size;
		uint8_t cie[24];
		uint32_t fde_length, cie_pointer;
		int32_t start, range;
		uint8_t instructions[16], header[20];
	} info = {
		.size = sizeof info - 24,
		.header_size = sizeof info.header,
		/* "zR", pc-relative; the CFA is rsp + 8, with the return address below it. */
		.cie = { 20, 0, 0,    0,  0, 0,	   0,	 0, 1, 'z',  'R',
			 0,  1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1 },
		.fde_length = 28,
		.cie_pointer = 28,
		.start = -(16 + 32),
		.range = CODE_SIZE,
		.instructions = { 0, 0x41, 0x0e, 16, 0x86, 2, 0x44, 0x0e, frame + 16, 0x48, 0x0e,
				  16, 0x41, 0x0e, 8 },
		.header = { 1 },
	};

	put_record(CODE_UNWINDING_INFO, &info, sizeof info);
}

static void put_debug_info(uintptr_t code, uint32_t line)
{
	struct PACKED {
		uint64_t code, count;
		struct PACKED {
			uint64_t address;
			uint32_t line, discriminator;
			char file[9];
		} entries[3];
	} info = { code,
		   3,
		   { { code, 98, 0, "made.src" },
		     { code + CALL_OFFSET, line, 0, "made.src" },
		     { code + CALL_OFFSET + 2, 99, 0, "made.src" } } };

	put_record(CODE_DEBUG_INFO, &info, sizeof info);
}

static void compile(uint8_t *code, int number, int is_bare)
{
	uint8_t frame = 32 * number;
	struct PACKED {
		uint32_t pid, tid;
		uint64_t vma, address, size, index;
		char name[9];
		uint8_t code[CODE_SIZE];
	} load = {
		getpid(),
		getpid(),
		(uintptr_t)code,
		(uintptr_t)code,
		CODE_SIZE,
		number,
		"jitted_N",
		/* push %rbp; sub $frame,%rsp; xor %ebp,%ebp; call *%rdi; add $frame,%rsp; pop %rbp;
		   ret */
		{ 0x55, 0x48, 0x83, 0xec, frame, 0x31, 0xed, 0xff, 0xd7, 0x48, 0x83, 0xc4, frame,
		  0x5d, 0xc3 },
	};

	load.name[7] = '0' + number;
	memcpy(code, load.code, CODE_SIZE);
	put_debug_info((uintptr_t)code, number);
	if (!is_bare)
		put_unwinding_info(frame);
	put_record(CODE_LOAD, &load, sizeof load);
	fflush(dump);
}

static void leaf(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += i;
}

__attribute__((noinline)) void run(void (*jitted)(void (*)(void)))
{
	for (uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + 60000000;
	     now(CLOCK_THREAD_CPUTIME_ID) < end;)
		jitted(leaf);
}

int main(int argc, char **argv)
{
	struct {
		uint32_t magic, version, size, machine, padding, pid;
		uint64_t time, flags;
	} header = { 0x4a695444, 1, sizeof header, 62, 0, getpid(), 0, 0 };
	char path[32];

	snprintf(path, sizeof path, "jit-%d.dump", getpid());
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t before_mapping = now(CLOCK_MONOTONIC);

	if (code == MAP_FAILED || !(dump = fopen(path, "w+")) ||
	    mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		return 1;
	header.time = now(CLOCK_MONOTONIC);
	fwrite(&header, sizeof header, 1, dump);
	for (int number = 1; number <= 3; number++) {
		/* Another clock is aligned by the mapping's time, and is off by up to this much. */
		usleep((header.time - before_mapping) / 1000 + 1000);
		compile(code, number, argc > 1 && strcmp(argv[1], "bare") == 0);
		run(code);
	}
	return 0;
}
