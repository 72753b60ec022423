/* The static archives of elfutils 0.192, as in Debian 13, call these functions but do not define
 * them. The structure that they pass starts with the root of a tsearch tree. Its lock is not
 * needed, because symbol/dwarf/index.c serializes every libdw call that uses such a tree. */
#include <search.h>
#include <stddef.h>

typedef int comparison(const void *, const void *);
typedef void *tree_operation(const void *key, void **root, comparison *compare);
typedef void tree_ending(void **root, void (*free_node)(void *));

/* They are weak, so that they do not clash with an archive that has been fixed. */
__attribute__((weak)) tree_operation eu_tsearch, eu_tfind, eu_tdelete;
__attribute__((weak)) tree_ending eu_tdestroy, eu_search_tree_fini;
__attribute__((weak)) void eu_search_tree_init(void **root);

void *eu_tsearch(const void *key, void **root, comparison *compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, comparison *compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, comparison *compare)
{
	return tdelete(key, root, compare);
}

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_tdestroy(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	eu_search_tree_init(root);
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	eu_tdestroy(root, free_node);
}
