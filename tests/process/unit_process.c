#include "unit.h"

#include <stdio.h>

#include "process/replay.h"

enum { PAGES = 64, PAGE = 4096 };

static const struct perf_event_attr attr;
static const struct sample_id no_sample_id = { &attr };

static void apply_all(struct process_table *table, struct buffer *records, uint64_t time)
{
	struct reel_error err;

	require(!records->failed);
	for (size_t at = 0; at < records->size;) {
		struct record record = record_at(records->data + at);

		record.time = time;
		require_ok(process_table_apply(table, &record, &err), err);
		at += record.size;
	}
	buffer_free(records);
}

static void map(struct process_table *table, int32_t pid, uint64_t start, uint64_t length,
		uint64_t file_offset, const char *path)
{
	struct mmap_record mmap = { pid, pid, start, length, file_offset, .path = path };
	struct buffer b = { 0 };

	put_mmap_record(&b, &mmap, &no_sample_id);
	apply_all(table, &b, 1);
}

static void name(struct process_table *table, int32_t pid, int32_t tid, const char *text,
		 bool is_exec)
{
	struct buffer b = { 0 };

	put_comm_record(&b, &(struct comm_record){ pid, tid, is_exec, text }, &no_sample_id);
	apply_all(table, &b, 1);
}

static void task(struct process_table *table, enum record_type type, struct task_record task)
{
	struct buffer b = { 0 };

	put_task_record(&b, type, 0, &task, &no_sample_id);
	apply_all(table, &b, task.time);
}

static const char *path_at(const struct address_space *space, uint64_t address)
{
	const struct mapping *mapping = address_space_find(space, address);

	return mapping ? mapping->file->path : "";
}

static const char *name_of(const struct process_table *table, int32_t pid, int32_t tid)
{
	const struct task *found = process_table_find(table, pid, tid);

	return found ? found->thread->comm : "";
}

struct model {
	struct address_space *space;
	uint64_t offsets[PAGES]; /* in the file; 0 where nothing is mapped */
};

static void check_model(const struct model *model)
{
	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *found = address_space_find(model->space, page * PAGE + 7);

		assert_int_equal(found ? found->file_offset + page * PAGE - found->start : 0,
				 model->offsets[page]);
	}
}

TEST(a_mapping_replaces_what_it_overlaps_and_referenced_maps_never_change)
{
	struct model now = { 0 }, held[8] = { 0 };
	struct process_table table;
	uint64_t seed = 1;

	process_table_init(&table, NULL);
	for (uint64_t round = 1; round <= 3000; round++) {
		uint64_t first = random_below(&seed, PAGES);
		uint64_t pages = random_below(&seed, MIN(PAGES - first, 12) + 1);
		struct model *snapshot = &held[random_below(&seed, ARRAY_SIZE(held))];

		map(&table, 5, first * PAGE, pages * PAGE, round << 20, "/lib");
		for (uint64_t page = 0; page < pages; page++)
			now.offsets[first + page] = (round << 20) + page * PAGE;
		now.space = process_table_maps(&table, 5);
		check_model(&now);
		check_model(snapshot);
		if (random_below(&seed, 3) == 0) {
			address_space_put(snapshot->space);
			*snapshot = now;
			address_space_get(now.space);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		address_space_put(held[i].space);
	process_table_free(&table);
}

TEST(a_fork_copies_a_thread_shares_and_an_exec_clears)
{
	struct process_table table;

	process_table_init(&table, NULL);
	name(&table, 1, 1, "shell", true);
	map(&table, 1, PAGE, PAGE, 0, "/shell");
	task(&table, RECORD_FORK, (struct task_record){ 2, 1, 2, 1 });
	task(&table, RECORD_FORK, (struct task_record){ 2, 2, 3, 2 });
	map(&table, 2, PAGE, PAGE, 0, "/plugin");
	assert_string_equal(name_of(&table, 2, 3), "shell");
	assert_string_equal(path_at(process_table_maps(&table, 1), PAGE), "/shell");
	assert_string_equal(path_at(process_table_find(&table, 2, 3)->process->maps, PAGE),
			    "/plugin");

	name(&table, 2, 2, "tool", true);
	assert_string_equal(path_at(process_table_maps(&table, 2), PAGE), "");
	assert_null(process_table_find(&table, 2, 3));
	process_table_free(&table);
}

static bool count_added(void *count, UNUSED struct mapped_file *file,
			UNUSED const struct mmap_record *mmap, UNUSED struct reel_error *err)
{
	return ++*(int *)count;
}

static void count_removed(void *count, UNUSED struct mapped_file *file)
{
	--*(int *)count;
}

static void run_short_processes(struct process_table *table, int32_t first, int32_t end)
{
	for (int32_t pid = first; pid < end; pid++) {
		task(table, RECORD_FORK, (struct task_record){ pid, 1, pid, 1, pid });
		task(table, RECORD_EXIT, (struct task_record){ pid, 1, pid, 1, pid });
	}
}

TEST(reaping_waits_for_enough_exits_and_never_changes_a_replay)
{
	SCOPED_BUFFER before = { 0 };
	SCOPED_BUFFER after = { 0 };
	struct process_table table;

	process_table_init(&table, NULL);
	name(&table, 1, 1, "shell", true);
	run_short_processes(&table, 2, 1025);
	process_table_reap(&table, UINT64_MAX);
	assert_int_equal(table.tasks.count, 1024);
	process_table_replay(&table, &no_sample_id, &before);

	run_short_processes(&table, 1025, 1026);
	process_table_reap(&table, 1000);
	assert_int_equal(table.tasks.count, 27);
	process_table_reap(&table, UINT64_MAX);
	assert_int_equal(table.tasks.count, 27);

	process_table_reap_now(&table, UINT64_MAX);
	assert_int_equal(table.tasks.count, 1);
	process_table_replay(&table, &no_sample_id, &after);
	assert_int_equal(before.size, after.size);
	assert_memory_equal(before.data, after.data, after.size);
	process_table_free(&table);
}

TEST(reaping_frees_exited_tasks_and_the_files_that_only_they_used)
{
	struct process_table table;
	int files = 0;

	process_table_init(&table,
			   &(struct mapped_file_hooks){ count_added, count_removed, &files });
	map(&table, 1, PAGE, PAGE, 0, "/shared");
	for (int32_t pid = 2; pid < 1002; pid++) {
		char path[32];

		snprintf(path, sizeof path, "/own%d", pid);
		task(&table, RECORD_FORK, (struct task_record){ pid, 1, pid, 1, pid });
		map(&table, pid, 2 * PAGE, PAGE, 0, path);
		task(&table, RECORD_EXIT, (struct task_record){ pid, 1, pid, 1, pid });
	}
	struct address_space *held = address_space_get(process_table_maps(&table, 2));

	process_table_reap_now(&table, 1000);
	assert_int_equal(table.tasks.count, 3);
	assert_int_equal(table.processes.count, 3);
	assert_int_equal(files, 4);
	assert_string_equal(path_at(held, 2 * PAGE), "/own2");
	address_space_put(held);
	process_table_reap_now(&table, UINT64_MAX);
	assert_int_equal(files, 1);
	process_table_free(&table);
	assert_int_equal(files, 0);
}

TEST(files_that_were_mapped_and_unmapped_are_swept_although_no_task_exits)
{
	struct process_table table;
	struct reel_error err;
	int files = 0;

	process_table_init(&table,
			   &(struct mapped_file_hooks){ count_added, count_removed, &files });
	map(&table, 1, PAGE, PAGE, 0, "/program");
	for (int i = 0; i < 10000; i++) {
		char path[32];

		snprintf(path, sizeof path, "/plugin%d", i);
		map(&table, 1, 2 * PAGE, PAGE, 0, path);
		assert_true(i % 2 || process_table_unmap(&table, 1, 2 * PAGE, 3 * PAGE, &err));
		process_table_reap(&table, 0);
		assert_in_range(files, 1, 1026);
	}
	process_table_reap_now(&table, 0);
	assert_int_equal(files, 2);
	process_table_free(&table);
}

TEST(a_process_counts_its_living_threads)
{
	struct process_table table;

	process_table_init(&table, NULL);
	name(&table, 1, 1, "server", true);
	for (int32_t tid = 2; tid < 6; tid++)
		task(&table, RECORD_FORK, (struct task_record){ 1, 1, tid, 1, 10 });
	task(&table, RECORD_EXIT, (struct task_record){ 1, 1, 2, 1, 20 });
	task(&table, RECORD_EXIT, (struct task_record){ 1, 1, 2, 1, 21 });
	process_table_exit(&table, 1, 3, 22);
	assert_int_equal(process_table_process(&table, 1)->living, 3);
	task(&table, RECORD_FORK, (struct task_record){ 1, 1, 2, 1, 30 });
	process_table_reap_now(&table, UINT64_MAX);
	assert_int_equal(process_table_process(&table, 1)->living, 4);
	name(&table, 1, 1, "next", true);
	assert_int_equal(process_table_process(&table, 1)->living, 1);
	process_table_free(&table);
}

TEST(a_replay_rebuilds_the_live_tasks)
{
	const uint64_t kernel = 0xffffffff81000000;
	struct process_table table, copy;
	struct buffer b = { 0 };

	process_table_init(&table, NULL);
	process_table_init(&copy, NULL);
	map(&table, -1, kernel, 64 * PAGE, kernel, "[kernel.kallsyms]_text");
	put_ksymbol_record(&b, &(struct ksymbol_record){ kernel + PAGE, 16, .name = "bpf_prog" },
			   &no_sample_id);
	apply_all(&table, &b, 1);
	name(&table, 1, 1, "leader", true);
	map(&table, 1, PAGE, 3 * PAGE, 0, "/outer");
	map(&table, 1, 2 * PAGE, PAGE, 0, "/inner");
	task(&table, RECORD_FORK, (struct task_record){ 1, 1, 2, 1 });
	name(&table, 1, 2, "helper", false);
	task(&table, RECORD_FORK, (struct task_record){ 3, 1, 3, 1 });
	task(&table, RECORD_EXIT, (struct task_record){ 3, 1, 3, 1 });
	task(&table, RECORD_EXIT, (struct task_record){ 1, 1, 1, 1 });

	process_table_replay(&table, &no_sample_id, &b);
	apply_all(&copy, &b, 0);
	const struct mapping *rest = address_space_find(process_table_maps(&copy, 1), 3 * PAGE);

	require(rest);
	assert_int_equal(rest->file_offset, 2 * PAGE);
	assert_string_equal(path_at(process_table_maps(&copy, 1), 2 * PAGE), "/inner");
	assert_string_equal(name_of(&copy, 1, 2), "helper");
	assert_null(process_table_find(&copy, 3, 3));
	assert_string_equal(path_at(copy.kernel, kernel + PAGE), "bpf_prog");
	assert_string_equal(path_at(copy.kernel, kernel + 2 * PAGE), "[kernel.kallsyms]_text");
	process_table_free(&table);
	process_table_free(&copy);
}

/* If a fork copied its parent's maps, this would need 500 million mappings. */
TEST(many_forks_of_many_mappings_stay_cheap)
{
	struct process_table table;

	process_table_init(&table, NULL);
	for (uint64_t page = 0; page < 50000; page++)
		map(&table, 1, page * PAGE, PAGE, 0, "/parent");
	for (int32_t pid = 2; pid < 10002; pid++) {
		task(&table, RECORD_FORK, (struct task_record){ pid, 1, pid, 1 });
		map(&table, pid, (uint64_t)pid * PAGE, 30000 * PAGE, 0, "/child");
	}
	assert_string_equal(path_at(process_table_maps(&table, 9000), 8999 * PAGE), "/parent");
	assert_string_equal(path_at(process_table_maps(&table, 9000), 9000 * PAGE), "/child");
	assert_string_equal(path_at(process_table_maps(&table, 1), 9000 * PAGE), "/parent");
	process_table_free(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_mapping_replaces_what_it_overlaps_and_referenced_maps_never_change),
		cmocka_unit_test(a_fork_copies_a_thread_shares_and_an_exec_clears),
		cmocka_unit_test(reaping_waits_for_enough_exits_and_never_changes_a_replay),
		cmocka_unit_test(reaping_frees_exited_tasks_and_the_files_that_only_they_used),
		cmocka_unit_test(
			files_that_were_mapped_and_unmapped_are_swept_although_no_task_exits),
		cmocka_unit_test(a_process_counts_its_living_threads),
		cmocka_unit_test(a_replay_rebuilds_the_live_tasks),
		cmocka_unit_test(many_forks_of_many_mappings_stay_cheap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
