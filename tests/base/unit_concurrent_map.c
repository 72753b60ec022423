#include "base/concurrent_map.h"
#include "base/system.h"
#include "unit.h"

enum { THREADS = 4, KEYS = 30000 };

struct adder {
	struct concurrent_map *map;
	pthread_t thread;
	char own[KEYS];
	void *found[KEYS];
};

/* Three keys share each place, and the first hash is 0. */
static uint64_t hash_of(uint64_t key)
{
	return key % 3 << 32 | (uint32_t)(key / 3 * 0x9e3779b1);
}

static void *find_or_add_all(void *argument)
{
	struct adder *adder = argument;

	for (size_t key = 0; key < KEYS; key++) {
		concurrent_map_prefetch(adder->map, hash_of(key));
		adder->found[key] =
			concurrent_map_find(adder->map, hash_of(key))
				?: concurrent_map_add(adder->map, hash_of(key), &adder->own[key]);
	}
	return NULL;
}

TEST(racing_threads_agree_on_one_object_for_each_hash)
{
	static struct adder adders[THREADS];
	struct concurrent_map map;
	struct reel_error err;

	concurrent_map_init(&map);
	assert_null(concurrent_map_find(&map, 0));
	for (struct adder *adder = adders; adder < adders + THREADS; adder++) {
		adder->map = &map;
		require_ok(thread_start(&adder->thread, "adder", find_or_add_all, adder, &err),
			   err);
	}
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(adders[i].thread, NULL);
	for (size_t key = 0; key < KEYS; key++) {
		void *kept = concurrent_map_find(&map, hash_of(key));
		size_t owners = 0;

		for (size_t i = 0; i < THREADS; i++) {
			assert_ptr_equal(adders[i].found[key], kept);
			owners += kept == &adders[i].own[key];
		}
		assert_int_equal(owners, 1);
		assert_ptr_equal(concurrent_map_add(&map, hash_of(key), &map), kept);
		assert_null(concurrent_map_find(&map, hash_of(key) | UINT64_C(1) << 63));
	}
	concurrent_map_free(&map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(racing_threads_agree_on_one_object_for_each_hash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
