#include "stream/read/faults.h"

#include <stdarg.h>
#include <stdio.h>

void note_damage(struct faults *faults, uint64_t offset, const char *format, ...)
{
	char what[256];
	va_list values;

	/* Looking ahead may find a later place first. */
	if ((faults->damaged_places++ && offset >= faults->first.offset) || faults->has_stopped)
		return;
	va_start(values, format);
	vsnprintf(what, sizeof what, format, values);
	va_end(values);
	fail_corrupt(&faults->first, offset, "%.200s is damaged: %s", faults->name, what);
}

bool note_stop(struct faults *faults, const struct reel_error *err)
{
	if (!faults->has_stopped) {
		faults->first = *err;
		error_prefix(&faults->first, "%s", faults->name);
	}
	faults->has_stopped = true;
	return false;
}

void faults_merge(struct faults *faults, const struct faults *others)
{
	bool is_earlier = others->damaged_places &&
			  (!faults->damaged_places || others->first.offset < faults->first.offset);

	if (!faults->has_stopped && (others->has_stopped || is_earlier))
		faults->first = others->first;
	faults->is_cut |= others->is_cut;
	faults->has_stopped |= others->has_stopped;
	faults->damaged_places += others->damaged_places;
	faults->trailing_text += others->trailing_text;
}
