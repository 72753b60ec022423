/* A filter: copies a recording, compressed, with the samples of only one thread.
 *
 *	cc filter.c $(pkg-config --cflags --libs perfreel) -o filter
 *	./filter 4242 in.data out.data
 */
#include <perfreel.h>
#include <stdio.h>
#include <stdlib.h>

static bool copy(struct reel_reader *reader, struct reel_writer *writer, long tid,
		 struct reel_error *err)
{
	for (const struct reel_record *record; (record = reel_reader_next(reader, err));) {
		if (record->type == PERF_RECORD_SAMPLE) {
			const struct reel_sample *sample = reel_reader_sample(reader, err);

			if (!sample)
				return false;
			if (sample->tid != tid)
				continue;
		}
		if (!reel_writer_add_record(writer, record->bytes, record->size, err))
			return false;
	}
	return err->status == REEL_OK && reel_writer_finish(writer, err);
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fprintf(stderr, "usage: %s TID INPUT OUTPUT\n", argv[0]);
		return 2;
	}
	struct reel_error err;
	struct reel_reader *reader = reel_reader_open(argv[2], NULL, &err);
	struct reel_writer_options options = { .size = sizeof options,
					       .source = reader,
					       .level = 1 };
	struct reel_writer *writer = reader ? reel_writer_open(argv[3], &options, &err) : NULL;
	bool copied = writer && copy(reader, writer, strtol(argv[1], NULL, 10), &err);

	reel_writer_close(writer);
	reel_reader_close(reader);
	if (!copied)
		fprintf(stderr, "%s\n", err.message);
	return !copied;
}
