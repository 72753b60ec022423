#include "analysis/intervals.h"

#include "import/summary_name.h"

enum { MAX_INTERVALS = 720, MAX_TIMED_ROWS = 2000000, BYTES_PER_ROW = 12 };

/* Stacks recur from summary to summary, so merging two intervals about halves their rows. */
uint64_t choose_interval(const struct summary_sizes *sizes)
{
	static const unsigned seconds[] = { 1,	  2,	    5,	      10,	 30,
					    60,	  120,	    300,      600,	 1800,
					    3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600 };
	double crowding = MAX((double)sizes->rows / MAX_TIMED_ROWS, 1);
	/* A rotation's files are a little longer than its period. */
	double least = MAX((double)(sizes->wall.last - sizes->wall.first) / MAX_INTERVALS,
			   0.9 * sizes->longest * crowding);
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(seconds) && seconds[i] * 1e9 < least)
		i++;
	return seconds[i] * NS_PER_SECOND;
}

static struct wall_extent wall_of_summary(const struct input *input)
{
	struct summary_name name;

	return summary_name_parse(input->path, &name)
		       ? (struct wall_extent){ name.first, name.last }
		       : input->info.wall;
}

bool interval_of_files(const struct inputs *inputs, uint64_t *interval)
{
	struct summary_sizes sizes = { 0 };

	array_for (profile, &inputs->profiles) {
		struct wall_extent wall = wall_of_summary(*profile);

		if (!wall.first)
			return false;
		wall_extent_add(&sizes.wall, wall);
		/* A name's times are widened to whole seconds. */
		sizes.longest = MAX(sizes.longest,
				    MAX(wall.last - wall.first, NS_PER_SECOND) - NS_PER_SECOND);
		sizes.rows += (*profile)->info.size / BYTES_PER_ROW;
	}
	array_for (recording, &inputs->recordings) {
		if (!input_is_on_wall_clock(*recording))
			return false;
		wall_extent_add(&sizes.wall, (*recording)->info.wall);
	}
	*interval = sizes.wall.first ? choose_interval(&sizes) : 0;
	return true;
}
