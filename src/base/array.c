#include "base/array.h"

#include <malloc.h>

#include "base/system.h"

/* A long array that is being appended to gets its room in such steps, each prefaulted. */
enum { STEP_SIZE = 256 * KIB, MIN_STEPPED_SIZE = 4 * STEP_SIZE };

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(wanted, MAX(*capacity * 2, 4));
	size_t size;
	void *memory;

	if (__builtin_mul_overflow(grown, item_size, &size))
		return false;
	memcpy(&memory, items, sizeof memory);
	size_t used = *capacity * item_size, step = STEP_SIZE / item_size;
	bool takes_step = used >= MIN_STEPPED_SIZE && wanted <= *capacity + step;

	if (!takes_step || malloc_usable_size(memory) < used + STEP_SIZE)
		memory = realloc(memory, size);
	if (!memory)
		return false;
	if (takes_step)
		prefault((char *)memory + used, step * item_size);
	memcpy(items, &memory, sizeof memory);
	*capacity = takes_step ? *capacity + step : grown;
	return true;
}

bool array_prefault_tail(void *items, size_t count, size_t more, size_t item_size)
{
	if (more)
		prefault((char *)items + count * item_size, more * item_size);
	return true;
}

bool array_zero_tail(void *items, size_t *count, size_t wanted, size_t item_size)
{
	array_prefault_tail(items, *count, wanted - *count, item_size);
	memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}
