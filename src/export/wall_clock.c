#include "export/wall_clock.h"

#include "base/system.h"
#include "format/feature_values.h"
#include "stream/read/reader.h"

uint64_t wall_clock_at(const struct profile *profile, uint64_t time)
{
	const struct metadata *metadata = profile_metadata(profile);
	time_t modified = reader_info(profile_reader(profile))->modified;
	struct clock_data clock;
	uint64_t first;

	if (!metadata_clock(metadata, &clock)) {
		clock.wall_ns = modified > 0 ? modified * NS_PER_SECOND : clock_ns(CLOCK_REALTIME);
		if (!metadata_sample_times(metadata, &first, &clock.clock_ns) || !clock.clock_ns)
			clock.clock_ns = profile_totals(profile)->last_time;
	}
	return profile_totals(profile)->samples ? clock.wall_ns + (time - clock.clock_ns)
						: clock.wall_ns;
}
