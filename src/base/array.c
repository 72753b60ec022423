#include "base/array.h"

#include "base/system.h"

bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(wanted, MAX(*capacity * 2, 4));
	size_t size;
	void *memory;

	if (__builtin_mul_overflow(grown, item_size, &size))
		return false;
	memcpy(&memory, items, sizeof memory);
	memory = realloc(memory, size);
	if (!memory)
		return false;
	memcpy(items, &memory, sizeof memory);
	*capacity = grown;
	return true;
}

bool array_zero_tail(void *items, size_t *count, size_t wanted, size_t item_size)
{
	prefault((char *)items + *count * item_size, (wanted - *count) * item_size);
	memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return true;
}
