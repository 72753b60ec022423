/* Tests of the public API, which use only perfreel.h. */
#include <fcntl.h>
#include <stdio.h>

#include "unit.h"

#include "perfreel.h"

static struct reel_error err;
static char path[] = "/tmp/perfreel-api-XXXXXX";

static const struct perf_event_attr clock_attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof clock_attr,
	.sample_period = 7,
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
		       PERF_SAMPLE_BRANCH_STACK,
	.sample_id_all = true,
};

struct stored_sample {
	struct perf_event_header header;
	uint64_t ip, time, depth, frames[2], branch_count;
	struct perf_branch_entry branch;
};

static struct stored_sample sample_at(uint64_t time)
{
	return (struct stored_sample){
		{ PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(struct stored_sample) },
		0x1000 + time,
		time,
		2,
		{ 0x10, 0x20 },
		1,
		{ .from = 3, .to = 4, .cycles = 5 },
	};
}

static int choose_path(UNUSED void **state)
{
	return close(mkstemp(path)) || unlink(path);
}

static int remove_file(UNUSED void **state)
{
	unlink(path);
	return 0;
}

static struct reel_writer *start_writing(const char *output, uint64_t level)
{
	struct reel_writer_options options = { sizeof options, .level = level };
	struct reel_writer *writer = reel_writer_open(output, &options, &err);

	require_ok(writer && reel_writer_add_event(writer, &clock_attr, "tick", NULL, 0, &err),
		   err);
	for (uint64_t time = 3; time > 0; time--) {
		struct stored_sample sample = sample_at(time);

		require_ok(reel_writer_add_record(writer, &sample, sizeof sample, &err), err);
	}
	return writer;
}

static void write_samples(const char *output, uint64_t level)
{
	struct reel_writer *writer = start_writing(output, level);

	require_ok(reel_writer_finish(writer, &err), err);
	reel_writer_close(writer);
}

static const struct reel_sample *next_sample(struct reel_reader *reader)
{
	for (const struct reel_record *record; (record = reel_reader_next(reader, &err));)
		if (record->type == PERF_RECORD_SAMPLE)
			return reel_reader_sample(reader, &err);
	return NULL;
}

TEST(what_is_written_is_read_back_in_time_order)
{
	write_samples(path, 3);

	struct reel_reader_options options = { sizeof options, .flags = REEL_READ_BY_TIME };
	struct reel_reader *reader = reel_reader_open(path, &options, &err);
	size_t size;

	require_ok(reader, err);
	assert_string_equal(reel_reader_event(reader, 0)->name, "tick");
	assert_int_equal(reel_reader_event(reader, 0)->attr->sample_period, 7);
	assert_null(reel_reader_event(reader, 1));
	assert_true(reel_reader_feature(reader, 27, &size) && size == 20);
	assert_true(!reel_reader_feature(reader, 1000, &size) && size == 0);
	for (uint64_t time = 1; time <= 3; time++) {
		const struct reel_sample *s = next_sample(reader);

		require_ok(s, err);
		assert_true(s->time == time && s->ip == 0x1000 + time && s->period == 7);
		assert_true(s->pid == -1 && s->callchain_count == 2 && s->callchain[1] == 0x20);
		assert_true(s->branch_count == 1 && s->branches->to == 4 &&
			    s->branches->cycles == 5);
	}
	assert_true(!next_sample(reader) && err.status == REEL_OK);
	assert_true(!reel_reader_sample(reader, &err) && err.status == REEL_INVALID);
	reel_reader_close(reader);
}

TEST(an_fd_that_closes_on_exec_gets_the_stream)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	char name[32];

	snprintf(name, sizeof name, "/dev/fd/%d", fd);
	write_samples(name, 0);
	close(fd);

	struct reel_reader *reader = reel_reader_open(path, NULL, &err);

	require_ok(reader, err);
	assert_non_null(next_sample(reader));
	reel_reader_close(reader);
}

TEST(an_unfinished_file_never_appears)
{
	unlink(path);
	reel_writer_close(start_writing(path, 0));
	assert_true(!reel_reader_open(path, NULL, &err) && err.errnum == ENOENT);
	assert_null(reel_reader_open(path, NULL, NULL));
}

TEST(a_writer_refuses_what_would_corrupt_its_file)
{
	struct reel_writer *writer = start_writing(path, 0);
	struct stored_sample sample = sample_at(1);

	for (size_t size = 0; size < sizeof sample; size++)
		assert_false(reel_writer_add_record(writer, &sample, size, &err));
	assert_false(reel_writer_add_event(writer, &clock_attr, NULL, NULL, 0, &err));
	require_ok(reel_writer_finish(writer, &err), err);
	assert_false(reel_writer_add_record(writer, &sample, sizeof sample, &err));
	assert_int_equal(err.status, REEL_INVALID);
	reel_writer_close(writer);
	assert_null(reel_writer_open(
		path,
		&(struct reel_writer_options){ sizeof(struct reel_writer_options), .level = 23 },
		&err));
}

TEST(options_may_be_older_or_newer_than_the_library)
{
	struct {
		struct reel_reader_options known;
		uint64_t unknown;
	} newer = { { sizeof newer } };
	struct reel_reader_options older = { offsetof(struct reel_reader_options, flags),
					     .flags = UINT64_MAX };

	write_samples(path, 0);
	for (int i = 0; i < 2; i++) {
		struct reel_reader *reader =
			reel_reader_open(path, i ? &older : &newer.known, &err);

		require_ok(reader, err);
		reel_reader_close(reader);
	}
	newer.unknown = 1;
	assert_true(!reel_reader_open(path, &newer.known, &err) && err.status == REEL_UNSUPPORTED);
	older.size = 0;
	assert_true(!reel_reader_open(path, &older, &err) && err.status == REEL_INVALID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read_back_in_time_order),
		cmocka_unit_test(an_fd_that_closes_on_exec_gets_the_stream),
		cmocka_unit_test(an_unfinished_file_never_appears),
		cmocka_unit_test(a_writer_refuses_what_would_corrupt_its_file),
		cmocka_unit_test(options_may_be_older_or_newer_than_the_library),
	};

	return cmocka_run_group_tests(tests, choose_path, remove_file);
}
