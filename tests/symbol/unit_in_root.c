/* Our walk of a path inside a root, judged by the kernel's RESOLVE_IN_ROOT. It creates its files in
 * the current directory. */
#include <fcntl.h>

#include "base/file.h"
#include "symbol/jit/files.h"
#include "unit.h"

static const char *const links[][2] = {
	{ "absolute", "/dir" },
	{ "relative", "dir/sub" },
	{ "up", "../../.." },
	{ "dir/out", "../../outside" },
	{ "dir/back", "/relative/.." },
	{ "dir/sub/last", "../file" },
	{ "loop", "loop" },
	{ "slash", "dir/file/" },
	{ "dangling", "nothing" },
};
static const char *const names[] = {
	"",	    ".",	"..", "..",  "dir",  "dir",  "sub",  "file",  "outside",
	"absolute", "relative", "up", "out", "back", "last", "loop", "slash", "dangling",
};

static int make_root(void)
{
	char top[] = "in-root-XXXXXX";

	require(mkdtemp(top) && chdir(top) == 0 && mkdir("outside", 0700) == 0);
	require(mkdir("root", 0700) == 0 && chdir("root") == 0);
	require(mkdir("dir", 0700) == 0 && mkdir("dir/sub", 0700) == 0);
	require(close(creat("dir/file", 0600)) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		require(symlink(links[i][1], links[i][0]) == 0);
	return open(".", O_PATH | O_CLOEXEC);
}

/* Returns the inode's number, or minus the errno. */
static int64_t outcome(int fd)
{
	struct stat status;

	if (fd < 0)
		return -errno;
	require(fstat(fd, &status) == 0 && close(fd) == 0);
	return status.st_ino;
}

TEST(every_path_leads_where_the_kernel_says)
{
	static const int flags[] = { 0, O_NOFOLLOW, O_DIRECTORY };
	SCOPED_CLOSE int root = make_root();
	uint64_t seed = 1, found = 0;

	for (int round = 0; round < 20000; round++) {
		SCOPED_BUFFER text = { 0 };
		int flag = flags[round % ARRAY_SIZE(flags)];

		for (uint64_t left = 1 + random_below(&seed, 4); left; left--)
			put_format(&text, "/%s", names[random_below(&seed, ARRAY_SIZE(names))]);
		const char *path = buffer_string(&text);
		int64_t expected = outcome(open_path_in_root(root, path, flag));
		int64_t walked = outcome(walk_path_in_root(root, path, flag));

		if (walked != expected)
			print_error("%s with flags %#x\n", path, flag);
		assert_int_equal(walked, expected);
		found += walked > 0;
	}
	assert_in_range(found, 2000, 18000);
	assert_int_equal(outcome(walk_path_in_root(root, "/dir/out", 0)), -ENOENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_path_leads_where_the_kernel_says),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
