/* A ring in memory, which fills up while its reader is stalled. */
#include <signal.h>
#include <sys/mman.h>

#include "unit.h"

#include "capture/source/ring.h"

enum { RING_SIZE = 65536, FIRST_SIZE = 64 };

static struct perf_event_mmap_page header = { .data_head = FIRST_SIZE };
static uint8_t *data;

/* The reader has seen the head, and faults as it starts to copy. */
static void fill_ring(UNUSED int signal)
{
	header.data_head = RING_SIZE;
	mprotect(data, RING_SIZE, PROT_READ);
}

TEST(a_ring_that_fills_while_it_is_read_is_known_to_have_been_full)
{
	SCOPED_BUFFER records = { 0 };
	struct sigaction before;

	data = mmap(NULL, RING_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(data != MAP_FAILED);
	struct ring ring = { .header = &header, .data = data, .size = RING_SIZE };

	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = fill_ring }, &before);
	assert_int_equal(ring_read_all(&ring, &records), RING_SIZE);
	sigaction(SIGSEGV, &before, NULL);
	assert_int_equal(header.data_tail, FIRST_SIZE);
	assert_int_equal(ring_read_all(&ring, &records), RING_SIZE - FIRST_SIZE);
	assert_int_equal(ring_read_all(&ring, &records), 0);
	assert_int_equal(records.size, RING_SIZE);
	munmap(data, RING_SIZE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_that_fills_while_it_is_read_is_known_to_have_been_full),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
