#include "export/wall_clock.h"

#include "base/system.h"
#include "format/feature_values.h"
#include "stream/read/reader.h"

uint64_t wall_clock_at(const struct analysis *analysis, uint64_t time)
{
	const struct metadata *metadata = analysis_metadata(analysis);
	time_t modified = reader_info(analysis_reader(analysis))->modified;
	struct clock_data clock;
	uint64_t first;

	if (!metadata_clock(metadata, &clock)) {
		clock.wall_ns = modified > 0 ? modified * NS_PER_SECOND : clock_ns(CLOCK_REALTIME);
		if (!metadata_sample_times(metadata, &first, &clock.clock_ns) || !clock.clock_ns)
			clock.clock_ns = analysis_totals(analysis)->last_time;
	}
	return analysis_totals(analysis)->samples ? clock.wall_ns + (time - clock.clock_ns)
						  : clock.wall_ns;
}
