#include "capture/stage/coalescer.h"

static void start_afresh(struct coalescer *c)
{
	c->plain.size = c->joined.packed.size = c->joined.sideband.size = c->joined.sleepers.size =
		0;
	c->joined.tally = (struct tally){ 0 };
}

bool coalesce(struct coalescer *c, const struct parcel *parcel, const struct parcel **ready,
	      struct reel_error *err)
{
	struct parcel *joined = &c->joined;
	struct cursor bytes = parcel_bytes(parcel);

	if (c->is_complete)
		start_afresh(c);
	put_bytes(&c->plain, bytes.data, bytes.size);
	put_bytes(&joined->sideband, parcel->sideband.data, parcel->sideband.size);
	put_bytes(&joined->sleepers, parcel->sleepers.data, parcel->sleepers.size);
	tally_add(&joined->tally, &parcel->tally);
	joined->end = parcel->end;
	joined->clock_time = parcel->clock_time;
	if (!buffer_check(&c->plain, err) || !buffer_check(&joined->sideband, err) ||
	    !buffer_check(&joined->sleepers, err))
		return false;

	c->is_complete =
		parcel->end >= ROUND_IS_DUE || (parcel->end && c->plain.size >= c->enough_bytes);
	*ready = c->is_complete ? joined : NULL;
	if (!c->is_complete)
		return true;
	bool ok = compress_records(&c->compressor, c->plain.data, c->plain.size, &joined->packed,
				   err);

	joined->tally.packed_bytes = joined->packed.size;
	return ok;
}

void coalescer_free(struct coalescer *c)
{
	compressor_free(&c->compressor);
	buffer_free(&c->plain);
	buffer_free(&c->joined.packed);
	buffer_free(&c->joined.sideband);
	buffer_free(&c->joined.sleepers);
}
