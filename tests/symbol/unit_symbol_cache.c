/* Registries and JIT tables that share one symbol cache. Files go in the current directory. */
#include <fcntl.h>
#include <link.h>
#include <pthread.h>

#include "base/file.h"
#include "symbol/jit/jit.h"
#include "unit.h"

enum { THREADS = 4, REGISTRIES = 50, PID = 4190001, CODE = 0x10000 };

static const struct build_id no_id;

static NOINLINE int probe_function(int number)
{
	return number * 3;
}

/* The first object that dl_iterate_phdr() visits is the program. */
static int find_probe_offset(struct dl_phdr_info *info, UNUSED size_t size, void *offset)
{
	uintptr_t address = (uintptr_t)probe_function - info->dlpi_addr;

	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++)
		if (each->p_type == PT_LOAD && address - each->p_vaddr < each->p_filesz)
			*(uint64_t *)offset = address - each->p_vaddr + each->p_offset;
	return 1;
}

static void collect_notice(void *notices, UNUSED enum notice_level level, const char *text)
{
	put_format(notices, "%s\n", text);
}

struct lookup_thread {
	pthread_t thread;
	struct symbol_cache *cache;
	unsigned number;
	const char *names[REGISTRIES], *files[REGISTRIES];
};

static void *look_up_in_many_registries(void *context)
{
	static const char *const paths[] = { "/proc/self/cwd/self", "/proc/self/cwd/./self" };
	struct lookup_thread *self = context;
	struct source_frame frames[SOURCE_MAX_FRAMES];
	struct reel_error err;
	uint64_t offset = 0;

	dl_iterate_phdr(find_probe_offset, &offset);
	for (unsigned i = 0; i < REGISTRIES; i++) {
		struct binaries *binaries = binaries_open(self->cache, NULL, 0, &err);
		struct binary *found =
			binaries_file(binaries, paths[(i + self->number) % 2], &no_id, &err);
		struct binary *missing =
			binaries_file(binaries, i % 2 ? "/missing/a" : "/missing/b", &no_id, &err);
		struct symbol symbol;

		binaries_file(binaries, "/missing/never-used", &no_id, &err);
		if (binary_symbol(found, offset, &symbol))
			self->names[i] = symbol.name;
		if (binary_source(found, offset, true, frames))
			self->files[i] = frames[0].file;
		binary_symbol(missing, offset, &symbol);
		binaries_free(binaries);
	}
	return NULL;
}

TEST(registries_on_many_threads_share_tables_and_warnings)
{
	struct lookup_thread threads[THREADS];
	SCOPED_BUFFER notices = { 0 };
	struct symbol_options options = { .notices = { .receive = collect_notice,
						       .context = &notices } };
	struct reel_error err;
	struct symbol_cache *cache = symbol_cache_new(&options, &err);

	require_ok(cache, err);
	/* Under qemu-user, other spellings of /proc/self/exe lead to the emulator. */
	SCOPED_FREE char *program = realpath("/proc/self/exe", NULL);
	unlink("self");
	require(program && symlink(program, "self") == 0);
	for (unsigned i = 0; i < THREADS; i++) {
		threads[i] = (struct lookup_thread){ .cache = cache, .number = i };
		require(pthread_create(&threads[i].thread, NULL, look_up_in_many_registries,
				       &threads[i]) == 0);
	}
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(threads[i].thread, NULL);

	require(threads[0].names[0] && threads[0].files[0]);
	assert_string_equal(threads[0].names[0], "probe_function");
	assert_true(ends_with(threads[0].files[0], "/unit_symbol_cache.c"));
	for (unsigned i = 0; i < THREADS * REGISTRIES; i++) {
		assert_ptr_equal(threads[i % THREADS].names[i / THREADS], threads[0].names[0]);
		assert_ptr_equal(threads[i % THREADS].files[i / THREADS], threads[0].files[0]);
	}
	symbol_cache_warn_of_missing(cache);
	assert_true(starts_with(buffer_string(&notices),
				"/missing/a is missing\n/missing/b is missing\nto symbolize"));
	symbol_cache_free(cache);
}

static void put_code_load(struct buffer *dump, uint64_t time, const char *name)
{
	put_u32(dump, 0); /* JIT_CODE_LOAD */
	put_u32(dump, 56 + strlen(name) + 1);
	put_u64(dump, time);
	put_repeated(dump, 0, 16); /* pid, tid, vma */
	put_u64(dump, CODE);
	put_u64(dump, 16);   /* code_size */
	put_u64(dump, time); /* code_index */
	put_bytes(dump, name, strlen(name) + 1);
}

/* The dump is created at time 1000, and loads one function at 1100 and another over it at 1200. */
static void write_jitdump(const char *path, const char *first, const char *second)
{
	SCOPED_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	SCOPED_BUFFER dump = { 0 };

	put_u32(&dump, 0x4a695444);
	put_u32(&dump, 1);  /* version */
	put_u32(&dump, 40); /* header size */
	put_repeated(&dump, 0, 12);
	put_u64(&dump, 1000);
	put_u64(&dump, 0); /* flags */
	put_code_load(&dump, 1100, first);
	put_code_load(&dump, 1200, second);
	require(write_all(fd, dump.data, dump.size));
}

/* Looks up CODE as one input would, with a registry and a JIT table of its own. */
static const char *jit_name_in_new_input(struct symbol_cache *cache, const char *path,
					 uint64_t announced, uint64_t time)
{
	struct reel_error err;
	struct binaries *binaries = binaries_open(cache, NULL, 0, &err);
	struct jit_table *table = jit_table_new(binaries, false, &err);
	struct jit *jit = jit_table_get(table, PID, &err);
	struct symbol symbol = { .name = "none" };

	require_ok(jit && jit_announce_dump(jit, path, announced, &err), err);
	jit_symbol(jit, CODE, time, &symbol);
	jit_table_free(table);
	binaries_free(binaries);
	return symbol.name;
}

TEST(each_input_has_its_own_jit_files_and_clock_but_a_file_is_read_once)
{
	struct reel_error err;
	struct symbol_cache *cache =
		symbol_cache_new(&(struct symbol_options){ .symfs = "." }, &err);

	require_ok(cache, err);
	write_jitdump("a.dump", "a1", "a2");
	write_jitdump("b.dump", "b1", "b2");
	assert_string_equal(jit_name_in_new_input(cache, "/a.dump", 5000, 5150), "a1");
	assert_string_equal(jit_name_in_new_input(cache, "/b.dump", 5000, 5150), "b1");
	require(unlink("a.dump") == 0 && unlink("b.dump") == 0);
	assert_string_equal(jit_name_in_new_input(cache, "/a.dump", 4900, 5150), "a2");
	assert_string_equal(jit_name_in_new_input(cache, "/a.dump", 5100, 5150), "none");
	symbol_cache_free(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registries_on_many_threads_share_tables_and_warnings),
		cmocka_unit_test(
			each_input_has_its_own_jit_files_and_clock_but_a_file_is_read_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
