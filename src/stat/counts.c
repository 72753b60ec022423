#include "stat/counts.h"

#include <math.h>

void mean_add(struct mean *mean, double value)
{
	double distance = value - mean->value;

	mean->value += distance / ++mean->count;
	mean->squares += distance * (value - mean->value);
}

double mean_noise(const struct mean *mean)
{
	if (mean->count < 2 || !mean->value)
		return 0;
	return 100 * sqrt(mean->squares / (mean->count - 1) / mean->count) / mean->value;
}

void stat_counts_reset(struct stat_counts *counts)
{
	array_for (cell, &counts->cells)
		*cell = (struct stat_cell){ 0 };
	counts->elapsed = counts->user = counts->system = (struct mean){ 0 };
}

void stat_counts_free(struct stat_counts *counts)
{
	array_free(&counts->aggregates);
	array_free(&counts->cells);
}
