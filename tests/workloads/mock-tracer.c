/* A library to preload into the recorder. It stands in for the kernel's half of a PMU of type 6
 * that traces to an AUX area.
 *
 * The first area is fed from the file `pieces`, as that grows: each piece is a u32 size and that
 * many bytes. The size of the file `fed` tells how far the feeding has come. When the area is full,
 * the event stops and says so, as in the kernel, but the piece waits instead of being lost. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PMU_TYPE = 6, MAX_FDS = 65536, FIRST_ID = 1 << 30, MAX_PIECE_SIZE = 1 << 20 };

#define REAL(function) ((typeof(&(function)))dlsym(RTLD_NEXT, #function))

static bool is_mock[MAX_FDS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
	int fd, wake;
	struct perf_event_attr attr;
	struct perf_event_mmap_page *header;
	uint8_t *area;
	uint64_t written, ring_size;
	bool overwrites, is_on;
} first = { .fd = -1 };

__attribute__((constructor)) static void leave_the_command_alone(void)
{
	unsetenv("LD_PRELOAD");
}

static void report_truncation(void)
{
	uint64_t fields = first.attr.sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						    PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
	uint64_t words[8] = { 0, first.written, 0, PERF_AUX_FLAG_TRUNCATED };
	unsigned count = 4 + __builtin_popcountll(fields);
	struct perf_event_header header = { PERF_RECORD_AUX, 0, 8 * count };
	uint8_t *data = (uint8_t *)first.header + getpagesize();
	uint64_t head = first.header->data_head;

	memcpy(words, &header, sizeof header);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		words[count - 1] = FIRST_ID + first.fd;
	for (unsigned i = 0; i < count; i++, head += 8)
		memcpy(data + head % first.ring_size, &words[i], 8);
	__atomic_store_n(&first.header->data_head, head, __ATOMIC_RELEASE);
	first.is_on = false;
	eventfd_write(first.wake, 1);
}

static bool try_to_write(const uint8_t *piece, uint32_t size)
{
	uint64_t area_size = first.header->aux_size;
	uint64_t tail = __atomic_load_n(&first.header->aux_tail, __ATOMIC_ACQUIRE);

	if (first.is_on && !first.overwrites && first.written + size - tail > area_size)
		report_truncation();
	if (!first.is_on)
		return false;
	for (uint32_t i = 0; i < size; i++)
		first.area[first.written++ % area_size] = piece[i];
	__atomic_store_n(&first.header->aux_head,
			 first.overwrites ? first.written % area_size : first.written,
			 __ATOMIC_RELEASE);
	return true;
}

static void *feed(void *unused)
{
	static uint8_t piece[MAX_PIECE_SIZE];
	int pieces = open("pieces", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	int fed = open("fed", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	for (off_t at = 0; ftruncate(fed, at) == 0;) {
		uint32_t size = 0;
		bool is_whole = pread(pieces, &size, 4, at) == 4 && size <= sizeof piece &&
				pread(pieces, piece, size, at + 4) == size;

		pthread_mutex_lock(&lock);
		bool is_written = is_whole && try_to_write(piece, size);
		pthread_mutex_unlock(&lock);
		if (is_written)
			at += 4 + size;
		else
			usleep(1000);
	}
	return unused;
}

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	va_list list;
	void *pointer;
	long rest[5];

	va_start(list, number);
	pointer = va_arg(list, void *);
	for (unsigned i = 0; i < 5; i++)
		rest[i] = va_arg(list, long);
	va_end(list);
	const struct perf_event_attr *attr = pointer;

	if (number != SYS_perf_event_open || attr->type != PMU_TYPE)
		return REAL(syscall)(number, pointer, rest[0], rest[1], rest[2], rest[3], rest[4]);
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	is_mock[fd] = true;
	if (first.fd < 0) {
		first.fd = fd;
		first.wake = fcntl(fd, F_DUPFD_CLOEXEC, 3);
		first.attr = *attr;
		first.is_on = attr->enable_on_exec;
	}
	return fd;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list list;

	va_start(list, request);
	uint64_t *argument = va_arg(list, uint64_t *);
	va_end(list);
	if (fd < 0 || fd >= MAX_FDS || !is_mock[fd])
		return REAL(ioctl)(fd, request, argument);
	if (request == PERF_EVENT_IOC_ID)
		*argument = FIRST_ID + fd;
	pthread_mutex_lock(&lock);
	if (fd == first.fd &&
	    (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE))
		first.is_on = request == PERF_EVENT_IOC_ENABLE;
	pthread_mutex_unlock(&lock);
	return 0;
}

/* The recorder maps through a duplicate, so the number tells nothing. No other eventfd is mapped.
 */
static bool is_eventfd(int fd)
{
	char path[32], target[64] = "";

	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	return readlink(path, target, sizeof target - 1) > 0 && strstr(target, "[eventfd]");
}

/* Takes as much of the limit on locked memory as a real ring or area of this size would. */
static bool charge(size_t size)
{
	struct perf_event_attr dummy = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .exclude_kernel = true };
	int fd = REAL(syscall)(SYS_perf_event_open, &dummy, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	return REAL(mmap)(NULL, size | getpagesize(), PROT_READ, MAP_SHARED, fd, 0) != MAP_FAILED;
}

/* Our own view of the memory outlasts the recorder's. */
void *mmap64(void *address, size_t size, int protection, int flags, int fd, off_t offset) // NOLINT
{
	if (first.fd < 0 || fd < 0 || !is_eventfd(fd))
		return REAL(mmap)(address, size, protection, flags, fd, offset);
	int memory = memfd_create("mock", MFD_CLOEXEC);
	pthread_t feeder;

	if (ftruncate(memory, size) != 0 || !charge(size))
		return MAP_FAILED;
	void *ours = REAL(mmap)(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

	if (!first.header) {
		first.header = ours;
		first.ring_size = size - getpagesize();
		first.header->cap_user_time_zero = true;
		first.header->time_shift = 31;
		first.header->time_mult = 1789569706;
	} else if (!first.area) {
		if ((uint64_t)offset != first.header->aux_offset ||
		    size != first.header->aux_size ||
		    (uint64_t)offset < first.ring_size + getpagesize() || size & (size - 1))
			return MAP_FAILED;
		first.area = ours;
		first.overwrites = !(protection & PROT_WRITE);
		pthread_create(&feeder, NULL, feed, NULL);
	}
	return REAL(mmap)(address, size, protection, flags, memory, 0);
}
